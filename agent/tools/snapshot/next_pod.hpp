#pragma once

#include "tools/snapshot/reader.hpp"

// Server-side dry runs of a member's next pod. They pass through the whole admission chain.
namespace hush::snapshot {

// The pod that the member's StatefulSet would submit, under a name that is free. Without one it is a copy of
// the present pod, less our containers.
Task<boost::json::value> next_pod(const Reader& reader, std::string name_space, const Member& member);

// Without our containers, and the marks by which the webhook knows a pod that it has seen.
boost::json::value without_agent(boost::json::value pod);
// With the label that sends a pod to our webhook, unless its namespace has opted out.
boost::json::value with_opt_in(boost::json::value pod);
// By annotation, because a policy may restrict labels.
boost::json::value with_opt_out(boost::json::value pod);

// Why the API server would not create a pod.
struct Refusal {
  // Quotas are the last step of admission, so a pod that only a quota refuses has passed all others.
  enum class By : std::uint8_t { rbac, quota, limit_range, lost_restart_policy, policy };
  By by = By::policy;
  std::string cause;  // without the pod's name, so that equal refusals are equal
};

// Kubernetes has one status code for most refusals, and tells them apart only in its own words.
Refusal read_refusal(std::string_view words);

struct DryRun {
  boost::json::value pod;  // as admitted, or else as submitted
  std::optional<Refusal> refusal;

  // Our webhook leaves an annotation even on a pod that it does not inject.
  bool met_webhook() const;
  bool is_over_quota() const { return refusal && refusal->by == Refusal::By::quota; }
};

// In the pod's own namespace. Throws if the caller may not create pods.
Task<DryRun> dry_run(cluster::Session& session, boost::json::value pod);

// A quota with no room for one more pod refuses the dry run, though only after all else has admitted it. Our
// webhook then tells what it would inject, in the words of a refusal of its own.
Task<DryRun> dry_run_past_quota(cluster::Session& session, boost::json::value pod);

}  // namespace hush::snapshot
