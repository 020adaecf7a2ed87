#pragma once

#include "injector/inject/config.hpp"
#include "tools/cluster/session.hpp"
#include "tools/doctor/check.hpp"
#include "tools/doctor/facts.hpp"

namespace hush::doctor {

struct Injector {
  bool config_is_given = false;
  // Our webhook's configuration, which is null if there is none. Nothing if it may not be read.
  std::optional<boost::json::value> webhook;

  bool is_installed() const { return webhook && !webhook->is_null(); }
};

// What admission would make of a member's next pod, once that has opted in.
struct Admission {
  boost::json::value pod;  // with the agent; null if it would be skipped
  Issues skipped;
  Issues refused;
  std::string quota_refusal;  // of one more pod, or ""
};

Task<Admission> admit(const snapshot::Reader& reader, const Facts& facts, const PatroniPod& pod,
                      const Injector& injector);

}  // namespace hush::doctor
