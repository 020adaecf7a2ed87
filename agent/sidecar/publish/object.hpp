#pragma once

#include <chrono>
#include <string>

#include "sidecar/reporting/throttle.hpp"

namespace hush::publish {

using settings::Store;

inline constexpr std::uint32_t kFormatVersion = 1;

struct Owner {
  std::string name_space;
  std::string pod_name;
  std::string pod_uid;
};

using WallTime = std::chrono::system_clock::time_point;

// The JSON form of proto/member_status.proto.
std::string status_json(const reporting::MemberReport& report, const Owner& owner, Duration heartbeat,
                        WallTime now);

// Two ways to write the object <pod>-hush. Neither has a resourceVersion, so neither can conflict.
struct Write {
  std::string path;
  std::string merge;  // drops managedFields, which would be a third of what etcd stores
  std::string apply;  // for when there is no such object
};
Write make_write(Store store, const reporting::MemberReport& report, const Owner& owner, Duration heartbeat,
                 WallTime now);

}  // namespace hush::publish
