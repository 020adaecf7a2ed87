#pragma once

#include "injector/inject/config.hpp"
#include "tools/cluster/session.hpp"
#include "tools/doctor/check.hpp"
#include "tools/doctor/facts.hpp"

namespace hush::doctor {

struct Injector {
  const inject::Config& config;
  bool config_is_given = false;
  // Whether our webhook is registered, if that may be read.
  std::optional<bool> is_installed;
};

// What admission would make of a member's next pod, once that has opted in.
struct Admission {
  boost::json::value pod;  // with the agent; null if it would be skipped
  Issues skipped;
  Issues refused;
  Issues quota;
};

Task<Admission> admit(cluster::Session& session, const PatroniPod& pod, const Injector& injector);

}  // namespace hush::doctor
