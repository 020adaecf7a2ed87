#pragma once

#include <optional>

#include "tools/cluster/session.hpp"
#include "tools/doctor/facts.hpp"
#include "tools/doctor/refusal.hpp"

// Server-side dry runs of a member's next pod. They pass through the whole admission chain.
namespace hush::doctor {

struct Successor {
  boost::json::value pod;
  // If not, it is a copy of the live pod without our containers, and has been through admission once.
  bool from_template = false;
};

// The pod as its controller would submit it again, under a name that is free.
Task<Successor> next_pod(cluster::Session& session, const PatroniPod& pod);

// With the label that sends a pod to our webhook, unless its namespace has opted out.
boost::json::value with_opt_in(boost::json::value pod);
// By annotation, because a policy may restrict labels.
boost::json::value with_opt_out(boost::json::value pod);

struct Trial {
  boost::json::value pod;  // as admitted, or else as submitted
  std::optional<Refusal> refusal;

  // Our webhook leaves an annotation even on a pod that it does not inject.
  bool met_webhook() const;
};

// Throws if the caller may not create pods.
Task<Trial> dry_run(cluster::Session& session, boost::json::value pod);

}  // namespace hush::doctor
