#pragma once

#include <optional>
#include <string>

#include "tools/cluster/session.hpp"
#include "tools/doctor/facts.hpp"

namespace hush::doctor {

// Nothing if none is registered. It tries the webhook out with a dry run in `name_space`.
Task<std::optional<Webhook>> examine_webhook(cluster::Session& session, std::string name_space);

}  // namespace hush::doctor
