#pragma once

#include <chrono>
#include <string>

#include "sidecar/rules/throttle.hpp"

namespace hush::publish {

enum class Store { lease, configmap };

inline constexpr std::uint32_t kFormatVersion = 1;

struct Owner {
  std::string name_space;
  std::string pod_name;
  std::string pod_uid;
};

using WallTime = std::chrono::system_clock::time_point;

// The JSON form of proto/member_status.proto.
std::string status_json(const rules::MemberReport& report, const Owner& owner, Duration heartbeat,
                        WallTime now);

// A server-side apply of the object <pod>-hush. It has no resourceVersion, so it cannot conflict.
struct Apply {
  std::string target;
  std::string body;
};
Apply make_apply(Store store, const rules::MemberReport& report, const Owner& owner, Duration heartbeat,
                 WallTime now);

}  // namespace hush::publish
