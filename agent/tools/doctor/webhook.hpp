#pragma once

#include <optional>
#include <string>

#include "tools/cluster/session.hpp"
#include "tools/doctor/facts.hpp"

namespace hush::doctor {

// The MutatingWebhookConfiguration, or null if none is registered.
Task<boost::json::value> find_webhook(cluster::Session& session);

// Reads the state of our webhook, and tries it with a dry run of a pod like `member`, which may be null.
// Returns nothing if no webhook is registered.
Task<std::optional<Webhook>> examine_webhook(cluster::Session& session, const PatroniPod* member);

}  // namespace hush::doctor
