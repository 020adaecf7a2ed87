#include "tools/rollout/steps.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/names.hpp"
#include "tools/snapshot/objects.hpp"
#include "tools/terminal/human.hpp"

namespace hush::rollout {
namespace {

namespace json = boost::json;

// In the order of the enumerators.
constexpr auto kReasons = std::to_array<std::string_view>(
    {"it has the agent", "it has no agent", "an older release injected it", "a new pod differs in ",
     "Patroni bypasses the agent", "its kubelet has not restarted a sidecar for a new image",
     "a new image, and it has no spare", "a new image, and its kubelet would not restart a sidecar for it"});

std::optional<Reason> why_other_pod(const Cluster& cluster, const Member& member, JsonView next,
                                    const Goal& goal) {
  if (goal.removes()) return member.has_agent() ? std::optional(Reason::has_agent) : std::nullopt;
  if (!member.has_agent()) return Reason::no_agent;
  const snapshot::Labels& annotations = member.pod->annotations;
  if (!annotations.contains(kSettingsAnnotation)) return Reason::older_release;
  if (value_of(annotations, kStampAnnotation) != next.annotation(kStampAnnotation).text())
    return Reason::shape;
  // No other reason that an agent reports is cured by a new pod.
  const snapshot::Report* report = cluster.believed_report(member);
  return report != nullptr && report->reason == "bypassed" ? std::optional(Reason::bypassed) : std::nullopt;
}

std::optional<Reason> why_image_needs_new_pod(const Cluster& cluster, const Member& member, JsonView next,
                                              const Limits& limits) {
  if (ignores_upgrade(cluster, member, limits)) return Reason::image_ignored;
  // A container that cannot start gets its new image at the next attempt, from any kubelet.
  const auto needs_restart = [&](const Container* container) {
    const std::string image = image_of(next, container->name);
    return !image.empty() && image != container->image && !container->stuck;
  };
  if (!member.has_agent() || std::ranges::none_of(member.pod->ours(), needs_restart)) return std::nullopt;
  // With nothing to hold the port while the agent restarts, Patroni would bypass it for good.
  if (!member.pod->spare) return Reason::no_spare;
  // A kubelet whose version is not known is taken to be like any other that has ignored an upgrade.
  const auto ignores = [&](const Member& other) { return ignores_upgrade(cluster, other, limits); };
  if (cluster.about(member).restarts_sidecars.value_or(std::ranges::none_of(cluster.members, ignores)))
    return std::nullopt;
  return Reason::old_kubelet;
}

// The items of a list by one of their fields, or the members of an object, that differ.
std::set<std::string> differing(JsonView one, JsonView other, std::string_view key = "") {
  std::set<std::string> names;
  for (const auto& [own, others] : {std::pair(one, other), std::pair(other, one)}) {
    for (const auto& member : own.members()) {
      if (member.value() != others[member.key()].value()) names.emplace(member.key());
    }
    for (const JsonView item : own.items()) {
      // The name of the token's volume is random.
      const JsonView twin = others.find(key, item[key].text());
      if (key == "mountPath" ? !twin.exists() : twin.value() != item.value()) names.insert(item[key].str());
    }
  }
  return names;
}

}  // namespace

std::vector<std::string> shape_differences(JsonView present, JsonView next) {
  std::vector<std::string> found;
  for (const std::string_view name : {kSidecar, kSpare, kWait}) {
    const JsonView before = snapshot::container_of(present, name);
    const JsonView after = snapshot::container_of(next, name);
    if (before.exists() != after.exists()) found.push_back(fmt::format("the container {}", name));
    if (!before.exists() || !after.exists()) continue;
    for (const std::string& field : differing(before, after)) {
      std::set<std::string> parts{field};
      if (field == "env" || field == "volumeMounts")
        parts = differing(before[field], after[field], field == "env" ? "name" : "mountPath");
      parts.erase("image");
      for (const std::string& part : parts) found.push_back(fmt::format("{} of {}", part, name));
    }
  }
  for (const std::string& volume : differing(present["spec"]["volumes"], next["spec"]["volumes"], "name")) {
    if (volume.starts_with(kSidecar)) found.push_back("the volume " + volume);
  }
  for (const char* field : {"imagePullSecrets", "hostAliases"}) {
    if (present["spec"][field].value() != next["spec"][field].value()) found.emplace_back(field);
  }
  return found;
}

std::vector<std::string> settings_differences(JsonView present, JsonView next) {
  const json::value before = parse_json(present.annotation(kSettingsAnnotation).text());
  const json::value after = parse_json(next.annotation(kSettingsAnnotation).text());
  std::vector<std::string> found;
  for (const std::string& name : differing(before, after)) {
    const JsonView value = JsonView(after)[name];
    // A connection string may hold a password.
    found.push_back(name.ends_with("dsn") ? name : name + '=' + (value.exists() ? value.str() : "default"));
  }
  return found;
}

std::vector<Step> steps_for(const Cluster& cluster, const Member& member, const Admission& admission,
                            const Goal& goal) {
  if (!member.pod) return {};
  const JsonView present = admission.manifests.pod;
  const JsonView next = admission.manifests.next;
  const std::optional<Reason> for_image = why_image_needs_new_pod(cluster, member, next, goal.limits);
  std::optional<Reason> reason = why_other_pod(cluster, member, next, goal);
  if (!reason) reason = for_image;
  const Step blank{.member = member.name, .uid = member.pod->uid};
  std::vector<Step> steps;
  if (reason) {
    Step& step = steps.emplace_back(blank);
    step.reason = *reason;
    if (reason == Reason::shape) step.difference = terminal::listing(shape_differences(present, next), 4);
    step.image = image_of(next, kSidecar);
    step.patroni_down = (goal.removes() || stuck_container(member) != nullptr) &&
                        (is_patroni_down(cluster, member) || (cluster.abandoned && goal.allow_downtime));
    // An older release's agent follows no annotation, and its pod may not suit a newer program.
    if (!goal.in_place_only || *reason <= Reason::older_release) return steps;
  }
  if (const auto changes = settings_differences(present, next); !changes.empty()) {
    Step& step = steps.emplace_back(blank);
    step.action = Action::settings;
    step.difference = fmt::format("{}", fmt::join(changes, ", "));
    step.settings = next.annotation(kSettingsAnnotation).str();
  }
  // The spare goes first, so that the agent outlasts a bad image.
  for (const Container* container : member.pod->ours()) {
    const std::string image = image_of(next, container->name);
    if (for_image || image.empty() || image == container->image) continue;
    Step& step = steps.emplace_back(blank);
    step.action = Action::upgrade;
    step.container = container->name;
    step.image = image;
    step.repair = container->stuck;
  }
  return steps;
}

Step switchover_before(const Step& replacement) {
  return {.action = Action::switch_over,
          .member = replacement.member,
          .uid = replacement.uid,
          .image = replacement.image};
}

std::string reason_text(const Step& step) {
  if (step.reason == Reason::shape && step.difference.empty()) return "a new pod is wired differently";
  return std::string(kReasons.at(static_cast<std::size_t>(step.reason))) + step.difference;
}

std::string describe(const Step& step) {
  if (step.action == Action::upgrade)
    return fmt::format("upgrade {} in {} to {}", step.container, step.member, step.image);
  if (step.action == Action::switch_over) return "switch over from " + step.member;
  if (step.action == Action::settings) return fmt::format("set {} in {}", step.difference, step.member);
  return fmt::format("replace {} ({})", step.member, reason_text(step));
}

}  // namespace hush::rollout
