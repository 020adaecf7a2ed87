#include "tools/churn/patterns.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "tools/terminal/human.hpp"

namespace hush::churn {
namespace {

// Once may be somebody correcting a mistake.
constexpr std::size_t kRepeated = 2;

using Names = std::vector<std::string>;

// The patterns of one object, by pattern and managers.
using Findings = std::map<std::pair<Pattern, Names>, Finding>;

std::optional<Pattern> flip_pattern(const FieldHistory& field) {
  if (field.flips < kRepeated) return std::nullopt;
  const bool unknown = field.flippers.contains(std::string(kUnknownManager));
  if (field.flippers.size() - (unknown ? 1 : 0) > 1) {
    return Pattern::fight;
  }
  if (field.reports_state) return std::nullopt;
  if (!unknown) return Pattern::self_undo;
  return field.flippers.size() > 1 ? Pattern::set_and_removed : Pattern::flip_by_unknown;
}

void find_flips(const History& history, Findings& found) {
  for (const auto& [name, field] : history.fields()) {
    const auto pattern = flip_pattern(field);
    if (!pattern) continue;
    Names managers(field.flippers.begin(), field.flippers.end());
    if (managers.size() > 1) std::erase(managers, kUnknownManager);
    Finding& finding = found[{*pattern, managers}];
    finding.fields.push_back(name);
    // Fields that flip together do so in the same writes.
    finding.writes = std::max(finding.writes, field.writes);
  }
}

void find_shared_status(const History& history, Findings& found) {
  Names managers;
  std::size_t writes = 0;
  std::size_t applies = 0;
  for (const auto& [name, manager] : history.managers()) {
    if (manager.status_writes < kRepeated || name == kUnknownManager) continue;
    managers.push_back(name);
    writes += manager.status_writes;
    applies += manager.status_applies;
  }
  if (managers.size() < 2) return;
  found[{applies == writes ? Pattern::shared_status_applied : Pattern::shared_status, managers}].writes =
      writes;
}

Findings patterns_of(const History& history, bool has_agent) {
  Findings found;
  const auto add = [&](Nature nature, Pattern pattern) {
    if (history.writes(nature) > 0) found[{pattern, {}}].writes = history.writes(nature);
  };
  add(Nature::position, has_agent ? Pattern::patroni_position_despite_agent : Pattern::patroni_position);
  add(Nature::mirrored_lock, Pattern::patroni_endpoint_slice);
  add(Nature::renewal, Pattern::renewal);
  add(Nature::report, Pattern::agent_report);
  find_flips(history, found);
  find_shared_status(history, found);
  return found;
}

}  // namespace

void add_finding(std::vector<Finding>& findings, const Finding& part) {
  const auto key = [](const Finding& finding) { return std::tie(finding.pattern, finding.managers); };
  const auto place = std::ranges::lower_bound(findings, key(part), {}, key);
  if (place == findings.end() || key(*place) != key(part)) {
    findings.insert(place, part);
    return;
  }
  place->objects.insert(place->objects.end(), part.objects.begin(), part.objects.end());
  place->writes += part.writes;
  place->all_writes += part.all_writes;
  for (const std::string& field : part.fields) {
    if (std::ranges::find(place->fields, field) == place->fields.end()) place->fields.push_back(field);
  }
}

std::vector<Finding> find_patterns(const Tracker& tracker) {
  std::vector<Finding> findings;
  for (const auto& [name, tracked] : tracker.objects()) {
    if (!tracked.history) continue;
    for (auto& [key, part] : patterns_of(*tracked.history, tracked.has_agent)) {
      std::tie(part.pattern, part.managers) = key;
      part.objects = {name};
      part.all_writes = tracked.history->writes();
      add_finding(findings, part);
    }
  }
  return findings;
}

Explanation explain(const Finding& finding) {
  const std::string managers = terminal::listing(finding.managers, History::kMaxManagers);
  const std::string fields = terminal::listing(finding.fields);
  const std::string writes = terminal::count(finding.writes, "write");
  const std::string share = fmt::format(
      "{} of {} ({})", finding.writes, terminal::count(finding.all_writes, "write"),
      terminal::percent(static_cast<double>(finding.writes) / static_cast<double>(finding.all_writes)));
  const std::string position =
      fmt::format("{} changed only the WAL position in Patroni's status annotation.", share);

  switch (finding.pattern) {
    case Pattern::patroni_position:
      return {.id = "patroni-position",
              .title = "Patroni position churn",
              .summary = position,
              .remedy = "The patroni-hush agent removes these writes. No Patroni setting does."};
    case Pattern::patroni_position_despite_agent:
      return {.id = "patroni-position-despite-agent",
              .title = "Patroni position churn despite the agent",
              .summary = position,
              .remedy =
                  "Run `patroni-hush doctor` to learn why the agent passes them. One write per "
                  "pod_refresh is by design."};
    case Pattern::patroni_endpoint_slice:
      return {.id = "patroni-endpoint-slice",
              .title = "Patroni's lock is copied into an EndpointSlice",
              .summary = fmt::format("{} only copied a renewal of Patroni's lock. Every node is sent each of "
                                     "them, though nothing reads the lock there.",
                                     share),
              .remedy =
                  "The chart's admission policy removes these writes, with no restart, where Kubernetes has "
                  "such policies (stable in 1.36). It covers namespaces with the label patroni-hush/inject. "
                  "If it is installed, run `patroni-hush doctor`."};
    case Pattern::fight:
      return {.id = "fight",
              .title = "Managers fight over a field",
              .summary =
                  fmt::format("{} keep undoing each other's changes to {} ({}).", managers, fields, writes),
              .remedy =
                  "Give the field one owner: take it out of one manager's desired state, or tell that "
                  "manager to ignore it. The agent does not cure this."};
    case Pattern::self_undo:
      return {
          .id = "self-undo",
          .title = "A manager undoes itself",
          .summary = fmt::format("{} keeps changing {} and changing it back ({}).", managers, fields, writes),
          .remedy =
              "Two of its settings or code paths disagree, or two copies of it are running. Make "
              "them agree on the value. The agent does not cure this."};
    case Pattern::set_and_removed:
      return {
          .id = "set-and-removed",
          .title = "A field is set and removed in turn",
          .summary = fmt::format("{} keeps setting {}, and it keeps being removed ({}). Kubernetes does not "
                                 "record who removes a field, so it may be the same manager.",
                                 managers, fields, writes),
          .remedy =
              "The audit log names the remover, which is often the object's operator. Add the field "
              "to its desired state, or tell it to ignore the field. The agent does not cure this."};
    case Pattern::flip_by_unknown:
      return {.id = "flip-by-unknown",
              .title = "A field keeps flipping back",
              .summary = fmt::format(
                  "{} keeps changing back ({}). The object has no managedFields to say who does it.", fields,
                  writes),
              .remedy = "The audit log names the writers. The agent does not cure this."};
    case Pattern::shared_status:
      return {.id = "shared-status",
              .title = "Several writers share one status",
              .summary =
                  fmt::format("{} write the status ({}), so their updates can conflict.", managers, writes),
              .remedy =
                  "Each should send only its own fields, by server-side apply and with no "
                  "resourceVersion. The agent does not cure this."};
    case Pattern::shared_status_applied:
      return {.id = "shared-status-applied",
              .title = "Several writers apply to one status",
              .summary = fmt::format("{} write the status by server-side apply ({}).", managers, writes),
              .remedy = "None is needed, unless one of them sends a resourceVersion with its apply.",
              .expected = true};
    case Pattern::agent_report:
      return {.id = "agent-report",
              .title = "Agents' reports",
              .summary = fmt::format("{} were patroni-hush agents publishing their status.", share),
              .remedy = "None is needed. Nothing else writes these objects.",
              .expected = true};
    case Pattern::renewal:
      break;
  }
  return {.id = "renewal",
          .title = "Lock renewals",
          .summary = fmt::format("{} renewed a leader lock or a Lease.", share),
          .remedy = "None is needed. A holder that stopped renewing would lose its lock.",
          .expected = true};
}

}  // namespace hush::churn
