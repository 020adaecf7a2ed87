#include "tools/doctor/replication_checks.hpp"

#include <algorithm>

#include <boost/algorithm/string/case_conv.hpp>
#include <fmt/core.h>

#include "tools/status/health.hpp"

namespace hush::doctor {
namespace {

// As Patroni reads a switch in its configuration.
bool is_switched_on(JsonView value) {
  const std::string word = boost::to_lower_copy(value.str());
  return value.is_true() || value.integer() == 1 || word == "on" || word == "true" || word == "yes" ||
         word == "1" || word == "quorum";
}

std::optional<std::int64_t> position_in(JsonView answer, std::string_view of_standby = "replayed_location") {
  const JsonView wal = answer["xlog"];
  return (wal["location"].exists() ? wal["location"] : wal[of_standby]).integer();
}

std::string why_behind(const Instance& standby, const Instance& leader) {
  const bool delayed = standby.summary.may_be_delayed;
  const std::string_view kind = delayed ? "received_location" : "replayed_location";
  if (!delayed && JsonView(standby.answer)["xlog"]["paused"].is_true())
    return "The standby's replay is paused.";

  // The leader's earlier position against the standby's later one, so that the time between two answers is
  // not taken for lag.
  const auto head = position_in(leader.answer);
  const auto first = position_in(standby.answer, kind);
  const auto last = position_in(standby.later_answer, kind);
  std::int64_t lag = 0;
  if (head && first) {
    lag = *head - last.value_or(*first);
  } else if (standby.report && !delayed) {
    lag = static_cast<std::int64_t>(standby.report->lag_bytes.value_or(0));
  }
  if (lag <= 0) return "";
  if (std::string fault = status::lag_fault(static_cast<std::uint64_t>(lag)); !fault.empty()) return fault;
  // A standby replays only whole records, and an idle primary's last one may not have been sent yet.
  const bool leader_moved = position_in(leader.later_answer) > head;
  if (first == last && leader_moved && standby.summary.replication == status::kStreaming)
    return "The standby is behind, and made no progress during the watch.";
  return "";
}

std::optional<Issue> without_synchronous_standby(const Database& database, const Instance& leader) {
  const JsonView config = database.config;
  if (!is_switched_on(config["synchronous_mode"]) || leader.summary.role != "primary") return std::nullopt;
  const auto confirms = [](JsonView link) {
    return link["sync_state"].text() == "sync" || link["sync_state"].text() == "quorum";
  };
  const std::string_view chosen = JsonView(database.sync).annotation("sync_standby").text();
  const bool has_one = leader.answer.is_null()
                           ? !chosen.empty()
                           : std::ranges::any_of(JsonView(leader.answer)["replication"].items(), confirms);
  if (has_one) return std::nullopt;
  const bool strict = is_switched_on(config["synchronous_mode_strict"]);
  return Issue{strict ? Verdict::failure : Verdict::warning, database.qualified_name(),
               strict ? "There is no synchronous standby, so in synchronous_mode_strict every commit waits."
                      : "There is no synchronous standby, so Patroni would not fail over.",
               "Bring back a standby that streams and has no tag nosync."};
}

}  // namespace

Issues replicating(const Database& database, status::WallTime /*now*/) {
  const Instance* leader = database.leader();
  Issues issues;
  for (const Instance& member : database.members) {
    const status::PodSummary& pod = member.summary;
    if (!status::process_fault(pod).empty()) continue;
    const std::string fix = "See " + logs_command(pod, pod.patroni_container) + ".";
    if (const std::string fault = status::replication_fault(pod); !fault.empty()) {
      issues.push_back({Verdict::failure, member.qualified_name(), fault, fix});
    } else if (leader == nullptr || pod.leads()) {
      continue;
    } else if (pod.replication == status::kReplicationUnknown && !pod.may_use_archive) {
      issues.push_back(
          {Verdict::unknown, member.qualified_name(),
           "Not checked: Patroni before 3.0.4 tells only on its REST API whether a standby streams.",
           "Ask for the permission to get pods/proxy, and let the API server reach that port."});
    } else if (const std::string behind = why_behind(member, *leader); !behind.empty()) {
      issues.push_back({Verdict::warning, member.qualified_name(), behind,
                        "Look for a query that holds up replay, a full disk or a slow network. " + fix});
    }
  }
  if (leader == nullptr) return issues;
  if (auto issue = without_synchronous_standby(database, *leader)) issues.push_back(std::move(*issue));
  return issues;
}

}  // namespace hush::doctor
