#include <algorithm>

#include <fmt/core.h>

#include "base/names.hpp"
#include "base/version.hpp"
#include "injector/inject/inject.hpp"
#include "tools/doctor/checks.hpp"
#include "tools/doctor/fixes.hpp"
#include "tools/rollout/steps.hpp"
#include "tools/snapshot/objects.hpp"
#include "tools/snapshot/patroni.hpp"
#include "tools/terminal/human.hpp"

namespace hush::doctor {
namespace {

Issue not_injected(const PatroniPod& pod, const Facts& facts) {
  // The webhook's own verdict comes first: it may have presets that we lack.
  std::string reason = pod.manifest.annotation(kSkippedAnnotation).str();
  if (reason.empty()) reason = obstacle_in(pod, *facts.config);
  if (!reason.empty())
    return {Verdict::failure, pod.name(), "Not injected (" + reason + ").", fix_for_skip(reason)};
  return {Verdict::failure, pod.name(),
          "The pod has no agent: it was created before the opt-in, or while the webhook was down.",
          "Re-create the pods with " + rollout_command(pod.cluster) + "."};
}

Issues injected(const Facts& facts) {
  if (facts.snapshot.clusters.empty()) {
    return {{Verdict::warning, "", "There is no Patroni pod " + facts.where + ".",
             "Name another namespace with -n, or run `patroni-hush doctor -A`."}};
  }
  Issues issues;
  for (const PatroniPod& each : facts.pods()) {
    if (each.pod.agent || each.opted_out) continue;
    const auto& holder = facts.namespaces.at(each.pod.name_space);
    if (each.opted_in) {
      issues.push_back(not_injected(each, facts));
    } else if (!holder) {
      issues.push_back(unknown(holder.error().message));
    } else {
      // To remove the label is one way to opt out, so this may be just what the user wants.
      issues.push_back({Verdict::ok, each.name(), "The pod has not opted in, and has no agent."});
    }
  }
  return issues;
}

// As it would be admitted now, or null if that is not known.
JsonView successor(const PatroniPod& pod, const Facts& facts) {
  const auto next = facts.next_pods.find(pod.pod.uid);
  return next == facts.next_pods.end() || next->second.refusal ? JsonView() : JsonView(next->second.pod);
}

bool needs_new_pod(const PatroniPod& pod, JsonView next) {
  const JsonView stamp = next.annotation(kStampAnnotation);
  return stamp.exists() && stamp.text() != pod.manifest.annotation(kStampAnnotation).text();
}

std::optional<Issue> old_image(const PatroniPod& each, const Facts& facts) {
  std::string wanted = snapshot::container_of(successor(each, facts), kSidecar)["image"].str();
  if (wanted.empty() && each.manifest.annotation("patroni-hush/image").exists()) return std::nullopt;
  if (wanted.empty()) wanted = facts.image;
  if (wanted.empty()) {
    const snapshot::Report* report = each.cluster.believed_report(each.member);
    const auto theirs = snapshot::parse_version(report == nullptr ? "" : report->agent_version);
    if (!theirs || theirs >= snapshot::parse_version(version())) return std::nullopt;
    return Issue{Verdict::warning, each.name(),
                 fmt::format("The agent's image {} has version {}, and this program {}.",
                             each.pod.agent->image, report->agent_version, version()),
                 "Run `patroni-hush inject` on your manifests again, with the new image."};
  }
  for (const snapshot::Container* container : each.pod.ours()) {
    // One that does not run has a finding of its own, whose fix names the image.
    if (container->image == wanted || !container->fault.empty()) continue;
    const bool only_spare = each.pod.agent->image == wanted;
    return Issue{Verdict::warning, each.name(),
                 fmt::format("The {} runs the image {}, but new pods get {}.", only_spare ? "spare" : "agent",
                             only_spare ? container->image : each.pod.agent->image, wanted),
                 "Upgrade with " + rollout_command(each.cluster, "--in-place-only") + "."};
  }
  return std::nullopt;
}

std::optional<Issue> out_of_date(const PatroniPod& each, const Facts& facts) {
  const auto warning = [&](const std::string& problem, const std::string& fix) {
    return Issue{Verdict::warning, each.name(), problem, fix};
  };
  if (facts.is_due_for_removal(each)) {
    return warning("The pod has an agent, but is no longer opted in, so its successor would have none.",
                   "Finish the removal with " + rollout_command(each.cluster, "--remove") + ".");
  }
  const auto found = facts.next_pods.find(each.pod.uid);
  if (found == facts.next_pods.end()) return std::nullopt;
  if (const auto& refusal = found->second.refusal; refusal && !found->second.is_over_quota()) {
    return Issue{Verdict::ok, each.name(),
                 "The pod could not be compared with a new one, whose dry run is refused: " + refusal->cause};
  }
  const JsonView next = found->second.pod;
  if (const std::string reason = next.annotation(kSkippedAnnotation).str(); !reason.empty())
    return warning("The pod's successor would not be injected (" + reason + ").", fix_for_skip(reason));
  if (!found->second.met_webhook()) return std::nullopt;
  if (needs_new_pod(each, next)) {
    const std::vector<std::string> parts = rollout::shape_differences(each.manifest, next);
    return warning("The pod differs from what the chart would inject now, in a way that needs a new pod" +
                       (parts.empty() ? "." : ": " + terminal::listing(parts, 4) + "."),
                   rollout_command(each.cluster, "--dry-run") + " shows what the change would cost.");
  }
  const std::vector<std::string> settings = rollout::settings_differences(each.manifest, next);
  if (settings.empty()) return std::nullopt;
  return warning(
      "The agent's settings differ from what the chart would inject now: " + terminal::listing(settings, 6) +
          ".",
      "Apply them with " + rollout_command(each.cluster, "--in-place-only") + ", which restarts nothing.");
}

}  // namespace

std::string obstacle_in(const PatroniPod& pod, const inject::Config& config) {
  if (pod.pod.agent) return "";
  const auto skipped = inject::inject(pod.manifest.value(), config, inject::Stage::admission).skipped;
  return skipped ? skipped->text() : "";
}

void add_pod_checks(std::vector<Check>& checks, const Facts& facts) {
  checks.push_back({"pods-injected", "Patroni pods that opted in have an agent", injected(facts)});
  const std::vector<PatroniPod> pods = facts.pods_with_agent();
  Check images{"images", "The agents run the current image"};
  Check current{"up-to-date", "No pod is known to differ from what the chart would inject now"};
  for (const PatroniPod& each : pods) {
    const auto difference = out_of_date(each, facts);
    if (difference) current.issues.push_back(*difference);
    // A new pod brings the new image with it.
    if (facts.is_due_for_removal(each) || needs_new_pod(each, successor(each, facts))) continue;
    if (const auto issue = old_image(each, facts)) images.issues.push_back(*issue);
  }
  if (!images.issues.empty() || (!pods.empty() && !facts.image.empty())) checks.push_back(images);
  if (!current.issues.empty() || !facts.next_pods.empty()) checks.push_back(current);
}

}  // namespace hush::doctor
