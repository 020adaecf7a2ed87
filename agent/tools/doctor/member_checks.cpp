#include "tools/doctor/member_checks.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/names.hpp"
#include "base/version.hpp"
#include "tools/doctor/installation_checks.hpp"

namespace hush::doctor {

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
                      fmt::format("See `kubectl -n {} describe pod POD`{}.", pod.summary.name_space, node)});
  };
  std::ranges::for_each(facts.pods, check);
  std::ranges::for_each(facts.leaving, check);
  return issues;
}

Issues valid_settings(const Reports& reports) {
  Issues issues;
  for (const auto& [name, member] : reports) {
    if (!member.mode.empty()) {
      issues.push_back({Verdict::ok, name,
                        fmt::format("The mode is {}, from {}.", member.mode, mode_source_in_words(member))});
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
    if (member.mode == "off" || (member.spare != "down" && !pod.summary.spare_down)) continue;
    issues.push_back(
        {Verdict::failure, pod.name, "The spare is gone, so nothing would stand in for the agent.",
         fmt::format("See `kubectl -n {0} describe pod POD` and `kubectl -n {0} logs POD -c {1}`.",
                     pod.summary.name_space, kSpare)});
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
