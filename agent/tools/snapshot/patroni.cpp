#include "tools/snapshot/patroni.hpp"

#include <algorithm>

#include <boost/algorithm/string/case_conv.hpp>

#include "base/text.hpp"

namespace hush::snapshot {
namespace {

// As Patroni reads a switch.
bool is_on(JsonView value) {
  const std::string word = boost::to_lower_copy(value.str());
  return value.is_true() || value.integer() == 1 || word == "on" || word == "true" || word == "yes" ||
         word == "1" || word == "quorum";
}

std::optional<std::int64_t> number(JsonView value) {
  return value.integer() ? value.integer() : parse_integer<std::int64_t>(value.text());
}

// The first of these that is a position.
std::optional<Lsn> position(std::initializer_list<JsonView> values) {
  for (const JsonView value : values) {
    if (number(value) > 0) return Lsn{static_cast<std::uint64_t>(*number(value))};
  }
  return std::nullopt;
}

// A tag such as nofailover, which its priority stands in for. To Patroni any text is true, even "false".
bool is_barred(JsonView tag, JsonView priority) {
  if (!tag.exists()) return number(priority).value_or(1) <= 0;
  return tag.is_true() || !tag.text().empty() || tag.integer().value_or(0) != 0;
}

// In seconds, unless it has a unit.
std::chrono::seconds period(JsonView value, std::chrono::seconds otherwise) {
  if (number(value)) return std::chrono::seconds(*number(value));
  return std::chrono::floor<std::chrono::seconds>(parse_duration(value.text()).value_or(otherwise));
}

}  // namespace

std::optional<Version> parse_version(std::string_view text) {
  if (text.starts_with('v')) text.remove_prefix(1);
  const auto parts = split(text.substr(0, text.find_first_not_of("0123456789.")), '.');
  if (parts.size() < 2) return std::nullopt;
  Version version{};
  for (std::size_t i = 0; i < std::min(parts.size(), version.size()); ++i)
    version.at(i) = parse_integer<int>(parts[i]).value_or(0);
  return version;
}

std::optional<PatroniStatus> noted_status(JsonView pod) {
  const boost::json::value status = parse_json(pod.annotation("status").text());
  if (!JsonView(status)["api_url"].exists() && !JsonView(status)["conn_url"].exists()) return std::nullopt;
  return parse_status(status);
}

PatroniStatus parse_status(JsonView status) {
  const JsonView tags = status["tags"];
  const JsonView wal = status["xlog"];
  const JsonView version = status["version"].exists() ? status["version"] : status["patroni"]["version"];
  PatroniStatus result{
      .role = status["role"].text() == "master" ? "primary" : status["role"].str(),
      .state = status["state"].str(),
      .replication_state = status["replication_state"].str(),
      .timeline = status["timeline"].integer(),
      .version = parse_version(version.text()).value_or(Version()),
      .tags = {.nofailover = is_barred(tags["nofailover"], tags["failover_priority"]),
               .nosync = is_barred(tags["nosync"], tags["sync_priority"]),
               .nostream = is_on(tags["nostream"]),
               .failover_priority = number(tags["failover_priority"]).value_or(1),
               .replicate_from = tags["replicatefrom"].str()},
      .paused = status["pause"].is_true(),
      .pending_restart = status["pending_restart"].is_true(),
      .scheduled_restart = status["scheduled_restart"].exists(),
      .received = position({wal["location"], wal["received_location"], status["xlog_location"]}),
      .replayed = position({wal["replayed_location"], status["replay_lsn"]}),
      .api_url = status["api_url"].str(),
      .conn_url = status["conn_url"].str(),
      .awaits_checkpoint = status["checkpoint_after_promote"].exists(),
      .server_version = status["server_version"].integer().value_or(0),
      .replay_paused = wal["paused"].is_true()};
  // After a restart, the receiver begins again at the start of a segment.
  result.received = std::max(result.received, result.replayed);
  for (const JsonView sender : status["replication"].items()) {
    result.senders.push_back({sender["application_name"].str(), sender["client_addr"].str(),
                              sender["state"].str(), sender["sync_state"].str()});
  }
  return result;
}

Lock parse_lock(JsonView lock, JsonView config) {
  const boost::json::value settings = parse_json(config.annotation("config").text());
  Lock result{.holder = lock.annotation("leader").str(),
              .acquired = lock.annotation("acquireTime").time(),
              .renewed = lock.annotation("renewTime").time(),
              .ttl = period(lock.annotation("ttl"), period(JsonView(settings)["ttl"], 30s)),
              .position = position({lock.annotation("optime")})};
  for (const JsonView subset : lock["subsets"].items()) {
    for (const JsonView address : subset["addresses"].items())
      result.addresses.insert(result.addresses.end(),
                              {address["targetRef"]["name"].str(), address["ip"].str()});
  }
  std::erase(result.addresses, "");
  return result;
}

Config parse_config(JsonView config) {
  const boost::json::value stored = parse_json(config.annotation("config").text());
  const JsonView settings = stored;
  const JsonView postgres = settings["postgresql"];
  const JsonView remote = settings["standby_cluster"];
  Config result{.paused = is_on(settings["pause"]),
                .standby_cluster =
                    remote["host"].exists() || remote["port"].exists() || remote["restore_command"].exists(),
                .strict = is_on(settings["synchronous_mode_strict"]),
                .use_slots = !postgres["use_slots"].exists() || is_on(postgres["use_slots"]),
                .synchronous_node_count = number(settings["synchronous_node_count"]).value_or(1),
                .member_slots_ttl = period(settings["member_slots_ttl"], 30min),
                .synchronous_standby_names = postgres["parameters"]["synchronous_standby_names"].str()};
  result.ignores_slots = !settings["ignore_slots"].items().empty();
  result.synchronous = is_on(settings["synchronous_mode"]) && !result.standby_cluster;
  for (const char* key : {"permanent_replication_slots", "permanent_slots", "slots"}) {
    for (const auto& slot : settings[key].members()) result.permanent_slots.emplace_back(slot.key());
  }
  for (const char* section : {"recovery_conf", "parameters"}) {
    const JsonView delay = postgres[section]["recovery_min_apply_delay"];
    if (delay.integer() > 0 || delay.text().find_first_of("123456789") != std::string_view::npos)
      result.delays_replay = true;
  }
  return result;
}

SyncState parse_sync(JsonView sync) {
  SyncState result{sync.annotation("leader").str()};
  for (const std::string_view name : split(sync.annotation("sync_standby").text(), ','))
    result.standbys.emplace_back(trim(name));
  std::erase(result.standbys, "");
  return result;
}

Switchover parse_switchover(JsonView failover) {
  return {failover["metadata"]["resourceVersion"].str(), failover.annotation("leader").str(),
          failover.annotation("member").str(), failover.annotation("scheduled_at").exists()};
}

}  // namespace hush::snapshot
