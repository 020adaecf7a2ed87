#pragma once

#include <array>
#include <string>
#include <string_view>

namespace hush::machines {

// Why a member is not hushed.
enum class Reason {
  observe,
  relay,
  starting,
  bypassed,
  mirror_down,
  peer_no_agent,
  peer_unreachable,
  peer_refused,
  peer_timeout,
  off,
  switching_off,
  untrusted,
  other_store,
  no_api,
  no_worker,
};

struct ReasonText {
  std::string_view name;  // a metric label, and `reason` in the published status
  std::string_view sentence;
};

inline constexpr auto kReasons = std::to_array<ReasonText>({
    {"observe", "the mode is observe"},
    {"relay", "the mode is relay"},
    {"starting", "Patroni has not been seen to read its pods from the agent"},
    {"bypassed",
     "Patroni has fallen back to the API server's real address; `patroni-hush rollout` brings it back"},
    {"mirror_down", "the agent's watch of the cluster's pods is down, or cannot be checked"},
    {"peer_no_agent", "has no agent"},
    {"peer_unreachable", "has an agent that cannot be reached"},
    {"peer_refused", "cannot show positions to its Patroni; its own agent says why"},
    {"peer_timeout", "did not answer in time"},
    {"off", "the mode is off"},
    {"switching_off", "the mode is off, but Patroni's connections have not left the agent's port yet"},
    {"untrusted", "Patroni does not trust the agent's certificate, so its connections are only relayed"},
    {"other_store", "Patroni keeps its state elsewhere than in Kubernetes, so there is nothing to absorb"},
    {"no_api", "the agent cannot read its own pod from the API server"},
    {"no_worker", "the agent has no worker, and only relays"},
});
static_assert(kReasons.size() == static_cast<std::size_t>(Reason::no_worker) + 1);

constexpr std::string_view name(Reason reason) {
  return kReasons.at(static_cast<std::size_t>(reason)).name;
}

// A reason, and the peer that it is about, if any. With `observe`, that is a peer that would be in the way.
struct Obstacle {
  Reason reason;
  std::string peer;
  std::string_view verdict;  // of a peer that refuses

  bool operator==(const Obstacle&) const = default;

  std::string sentence() const {
    auto text = (peer.empty() || reason == Reason::observe ? "" : peer + " ")
                    .append(kReasons.at(static_cast<std::size_t>(reason)).sentence);
    return verdict.empty() ? text : text.append(" (").append(verdict).append(")");
  }
};

}  // namespace hush::machines
