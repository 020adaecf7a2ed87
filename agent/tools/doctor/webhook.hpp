#pragma once

#include <optional>
#include <string>

#include "tools/cluster/session.hpp"
#include "tools/doctor/facts.hpp"

namespace hush::doctor {

// The MutatingWebhookConfiguration, or null if none is registered.
Task<boost::json::value> find_webhook(cluster::Session& session);

// Nothing if none is registered. It tries the webhook out with a dry run in place of `member`, if that is
// given.
Task<std::optional<Webhook>> examine_webhook(cluster::Session& session, const PatroniPod* member);

}  // namespace hush::doctor
