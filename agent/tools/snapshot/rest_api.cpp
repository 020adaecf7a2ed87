#include "tools/snapshot/rest_api.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "tools/cluster/requests.hpp"
#include "tools/snapshot/patroni.hpp"

namespace hush::snapshot {
namespace {

constexpr Duration kTimeToAnswer = 5s;
constexpr Duration kRest = 1min;
// How long a member that is slow to answer holds up the next one.
constexpr Duration kHeadStart = 250ms;

}  // namespace

RestApi::RestApi(cluster::Session& session)
    : session_(session), client_(session.impatient_client(kTimeToAnswer)) {}

Task<boost::json::value> RestApi::get(Member& member, std::string resource) {
  const net::Url url = net::parse_url(member.noted ? member.noted->api_url : "")
                           .value_or(net::Url{.tls = false, .address = {.port = 8008}});
  const std::string path =
      fmt::format("{}/{}:{}:{}/proxy/{}", kube::path("v1", member.pod->name_space, "pods"),
                  url.tls ? "https" : "http", net::percent_encode(member.name), url.address.port, resource);
  try {
    const std::string body = co_await client_.get(path);
    co_return parse_json(body);
  } catch (const Failure& failure) {
    if (failure.kind == Failure::Kind::advice) throw;
    member.silent = !failure.refused() || failure.status >= 500;
    member.answer.why_unknown =
        member.silent ? "Patroni's REST API gave no answer" : session_.explain(failure);
  }
  co_return boost::json::value();
}

Task<> RestApi::ask_member(Member& member) {
  const boost::json::value answer = co_await get(member, "patroni");
  if (!JsonView(answer)["state"].exists()) co_return;
  member.answer = parse_status(answer);
  // The REST API gets a standby's timeline by a local replication login, which pg_hba.conf may not allow.
  if (!member.answer->timeline && member.noted) member.answer->timeline = member.noted->timeline;
}

Task<> RestApi::ask_for_lag(Cluster& cluster, Member& asked) {
  const boost::json::value answer = co_await get(asked, "cluster");
  for (Member& member : cluster.members) {
    const auto lag = [&](const char* key) -> std::optional<Bytes> {
      const auto count = JsonView(answer)["members"].find("name", member.name)[key].integer();
      return count >= 0 ? std::optional(Bytes{static_cast<std::uint64_t>(*count)}) : std::nullopt;
    };
    const auto replay = lag("replay_lag");
    if (const auto receipt = lag("lag"))
      member.listed_lag = Lag{.replay = replay.value_or(*receipt), .receipt = receipt, .of_receipt = !replay};
  }
}

Task<> RestApi::ask(Cluster& cluster, bool leader_will_do) {
  Instant& resting_until = resting_until_[cluster.identity.qualified_name()];
  // The leader first, so that the time between two answers is not taken for lag.
  std::vector<Member*> members;
  for (Member& member : cluster.members) {
    if (!member.pod || !member.pod->patroni.running_since) {
      member.answer.why_unknown = "Patroni's container is not running";
    } else if (Clock::now() < resting_until) {
      member.answer.why_unknown = "Patroni's REST API gave no answer when it was last asked";
    } else {
      members.insert(&member == cluster.leader() ? members.begin() : members.end(), &member);
    }
  }
  if (members.empty()) co_return;

  const Instant start = Clock::now();
  if (leader_will_do) members.resize(1);
  // An old Patroni's list does not show which standbys stream, and that matters more than their lag.
  const auto is_told = [&](const Member& each) { return !each.noted || cluster.streams(each).has_value(); };
  if (leader_will_do && (cluster.members.size() == 1 || std::ranges::all_of(cluster.members, is_told))) {
    if (cluster.members.size() > 1) co_await ask_for_lag(cluster, *members.front());
  } else {
    const std::function<Task<>(std::size_t)> ask_one = [&](std::size_t i) { return ask_member(*members[i]); };
    co_await cluster::in_parallel(members.size(), 1, ask_one, kHeadStart);
  }
  if (Clock::now() >= start + kTimeToAnswer && std::ranges::all_of(members, &Member::silent))
    resting_until = Clock::now() + kRest;
}

}  // namespace hush::snapshot
