#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.hpp"
#include "injector/inject/inject.hpp"

namespace hush::webhook {

struct Review {
  // The AdmissionReview to send back. It allows all but a dry run that asks for a preview.
  std::string reply;
  // namespace/name
  std::string pod;
  // At most one of these is set. Neither is for a request that is no concern of ours.
  std::string preset;
  std::optional<inject::Skip> skipped;
  // The pod had been through the injector already, as it has when the API server calls again after other
  // webhooks.
  bool repeated = false;
  bool kept_ready = false;
};

// Given a namespace, its LimitRanges; nothing if they are not known.
using LimitRanges = std::function<std::optional<std::vector<json::value>>(std::string_view)>;

// Each function below fails only if `body` is no AdmissionReview v1, which leaves nothing to reply to.
Result<Review> review(std::string_view body, const inject::Config& config,
                      const LimitRanges& limit_ranges = nullptr);

// Answers the call that comes after all other webhooks: restores the sidecars' restartPolicy, and nothing
// else.
Result<Review> review_repair(std::string_view body);

// Answers an update of a pod's status: see ready_without_us().
Result<Review> review_status(std::string_view body);

}  // namespace hush::webhook
