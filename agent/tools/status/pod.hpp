#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/json.hpp"

namespace hush::status {

using WallTime = std::chrono::system_clock::time_point;

// The little that is kept of each pod, of which a cluster may have tens of thousands.
struct PodSummary {
  std::string name_space;
  std::string name;
  std::string uid;
  WallTime created;
  std::string node;
  bool ready = true;  // unless the kubelet or the node's controller says otherwise

  // Whether Patroni keeps a member's status on it, or it was given an agent in order to.
  bool is_member = false;
  std::string cluster;
  std::string role;
  std::string state;
  std::optional<std::uint32_t> timeline;

  bool has_agent = false;
  std::string image;  // the agent's
  bool agent_down = false;
  bool spare_down = false;

  bool operator==(const PodSummary&) const = default;
};

PodSummary summarise(JsonView pod);
bool is_finished(JsonView pod);

// The injector adds init containers. One that was added by hand may be a regular one.
JsonView container_of(JsonView pod, std::string_view name);
JsonView container_status_of(JsonView pod, std::string_view name);

}  // namespace hush::status
