#include "tools/doctor/member_checks.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/names.hpp"
#include "base/version.hpp"
#include "tools/doctor/installation_checks.hpp"
#include "tools/status/health.hpp"

namespace hush::doctor {
namespace {

// The kubelet forgets its back-off once a container has run for this long.
constexpr auto kCrashLoopMemory = 10min;

// An image other than the container's own that is likely to work, or "".
std::string better_image(const Facts& facts, const PatroniPod& pod, std::string_view container) {
  const std::string_view own = status::container_of(pod.view(), container)["image"].text();
  for (const PatroniPod& other : facts.pods) {
    for (const std::string_view name : {kSidecar, kSpare}) {
      const std::string_view image = status::container_of(other.view(), name)["image"].text();
      const bool runs = status::container_status_of(other.view(), name)["state"]["running"].exists();
      if (runs && image != own && other.summary.name_space == pod.summary.name_space)
        return std::string(image);
    }
  }
  return facts.image == own ? "" : facts.image;
}

std::string how_to_mend(const Facts& facts, const PatroniPod& pod, std::string_view container, bool has_log) {
  const status::PodSummary& summary = pod.summary;
  std::string fix = "See " + (has_log ? logs_command(summary, container) : describe_command(summary)) + ".";
  if (const std::string image = better_image(facts, pod, container); !image.empty()) {
    fix +=
        fmt::format(" Another image needs no restart of PostgreSQL: `kubectl -n {} set image pod {} {}={}`.",
                    summary.name_space, summary.name, container, image);
  }
  return fix + fmt::format(
                   " To take our containers out, run `kubectl label namespace {0} patroni-hush/inject=false "
                   "--overwrite` and `patroni-hush rollout -n {0} --remove`.",
                   summary.name_space);
}

// `title` is "agent" or "spare".
std::optional<Issue> container_issue(const Facts& facts, const PatroniPod& pod, std::string_view container,
                                     std::string_view title) {
  const JsonView status = status::container_status_of(pod.view(), container);
  const std::string reason = status::why_down(status);
  if (reason.empty()) {
    const JsonView last = status["lastState"]["terminated"];
    const auto ended = last["finishedAt"].time();
    if (status["restartCount"].integer() < 3 || last["exitCode"].integer() == 0 || !ended ||
        facts.now > *ended + kCrashLoopMemory) {
      return std::nullopt;
    }
    return Issue{Verdict::failure, pod.name,
                 fmt::format("The {}'s container keeps restarting ({}). Each time, the pod is not Ready and "
                             "Services cut off its new clients.",
                             title, last["reason"].text()),
                 how_to_mend(facts, pod, container, true)};
  }
  const bool pulls = reason.find("Image") != std::string::npos;
  const std::string problem =
      pulls ? fmt::format("The {}'s image {} cannot be pulled ({}).", title, status["image"].text(), reason)
            : fmt::format("The {} is gone: its container is not running ({}).", title, reason);
  return Issue{Verdict::failure, pod.name, problem + " " + status::effect_on_clients(pod.summary),
               how_to_mend(facts, pod, container, !pulls)};
}

}  // namespace

Reports believable_reports(const Facts& facts) {
  Reports reports;
  for (const status::Member& member : facts.members ? *facts.members : std::vector<status::Member>()) {
    const auto pod = std::ranges::find(facts.pods, member.qualified_name(), &PatroniPod::name);
    if (pod != facts.pods.end() && member.is_about(pod->summary) && member.readable &&
        !member.stale(facts.now) && !pod->summary.agent_down) {
      reports.emplace(pod->name, member);
    }
  }
  return reports;
}

Issues running_agents(const Facts& facts) {
  Issues issues;
  for (const PatroniPod& pod : facts.pods) {
    if (lost_restart_policy(pod.view())) {
      issues.push_back({Verdict::failure, pod.name,
                        "Our containers have lost `restartPolicy: Always`, so Patroni cannot start.",
                        std::string(kFixForRestartPolicy)});
    } else if (auto issue = container_issue(facts, pod, kSidecar, "agent")) {
      issues.push_back(std::move(*issue));
    } else if (pod.has_agent && !pod.agent()["state"]["running"].exists()) {
      issues.push_back({Verdict::warning, pod.name, "The agent has not started yet.",
                        "If that lasts, see " + describe_command(pod.summary) + "."});
    }
  }
  return issues;
}

std::string mode_source_in_words(const status::Member& member) {
  if (member.mode_source == "annotation") return "the pod's annotation patroni-hush/mode";
  if (member.mode_source == "patroni") return "hush.mode in Patroni's configuration";
  return "the agent's flag, which the chart's value agent.mode sets";
}

Issues ready_members(const Facts& facts, const Reports& reports) {
  std::vector<status::Member> believed;
  for (const auto& [name, member] : reports) believed.push_back(member);
  const auto absent = status::absent_members(believed, facts.now);
  Issues issues;
  const auto check = [&](const PatroniPod& pod) {
    if (pod.summary.ready) return;
    const std::string node = pod.summary.node.empty() ? "" : ", and check its node " + pod.summary.node;
    issues.push_back({Verdict::warning, pod.name,
                      absent.contains(pod.name)
                          ? "The pod is not Ready, and is absent: the other members do not wait for it."
                          : "The pod is not Ready.",
                      fmt::format("See {}{}.", describe_command(pod.summary), node)});
  };
  std::ranges::for_each(facts.pods, check);
  std::ranges::for_each(facts.leaving, check);
  return issues;
}

Issues valid_settings(const Reports& reports) {
  Issues issues;
  for (const auto& [name, member] : reports) {
    if (!member.mode.empty()) {
      issues.push_back(
          {Verdict::ok, name,
           fmt::format("The mode {} {}, from {}.", member.is_switching_off() ? "is to become" : "is",
                       member.mode, mode_source_in_words(member))});
    }
    for (const std::string& setting : member.ignored_settings)
      issues.push_back(
          {Verdict::warning, name, "The agent is " + setting + ".", "Correct it, or remove it."});
  }
  return issues;
}

Issues running_spares(const Facts& facts, const Reports& reports) {
  Issues issues;
  for (const PatroniPod& pod : facts.pods) {
    const auto report = reports.find(pod.name);
    const status::Member member = report == reports.end() ? status::Member() : report->second;
    if (auto issue = container_issue(facts, pod, kSpare, "spare")) {
      issues.push_back(std::move(*issue));
    } else if (member.mode != "off" && member.spare == "down") {
      issues.push_back(
          {Verdict::failure, pod.name, "The spare is gone, so nothing would stand in for the agent.",
           "See " + describe_command(pod.summary) + " and " + logs_command(pod.summary, kSpare) + "."});
    }
  }
  return issues;
}

Issues current_images(const Facts& facts, const Reports& reports) {
  Issues issues;
  for (const PatroniPod& pod : facts.pods) {
    if (!pod.has_agent || pod.view().annotation("patroni-hush/image").exists()) continue;
    const std::string fix = "Upgrade with " + rollout_command(pod) + ".";
    if (facts.image.empty()) {
      const auto report = reports.find(pod.name);
      const auto theirs = parse_version(report == reports.end() ? "" : report->second.agent_version);
      if (!theirs || theirs >= parse_version(version())) continue;
      issues.push_back({Verdict::warning, pod.name,
                        fmt::format("The agent's image {} has version {}, and this program {}.",
                                    pod.summary.image, report->second.agent_version, version()),
                        "Run `patroni-hush inject` on your manifests again, with the new image."});
      continue;
    }
    const std::string spare = status::container_of(pod.view(), kSpare)["image"].str();
    const bool agent_is_old = pod.summary.image != facts.image;
    if (!agent_is_old && (spare.empty() || spare == facts.image)) continue;
    issues.push_back(
        {Verdict::warning, pod.name,
         fmt::format("The {} runs the image {}, but new pods get {}.", agent_is_old ? "agent" : "spare",
                     agent_is_old ? pod.summary.image : spare, facts.image),
         fix});
  }
  return issues;
}

Issues harmless_policies(const Facts& facts) {
  Issues issues;
  for (const PatroniPod& pod : facts.pods) {
    const auto network = facts.networks.find(pod.summary.name_space);
    if (network == facts.networks.end()) continue;
    if (!network->second) return {unknown(network->second.error().message)};
    std::ranges::move(isolated_by_us(*network->second, pod.view()), std::back_inserter(issues));
  }
  return issues;
}

}  // namespace hush::doctor
