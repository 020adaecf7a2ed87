#pragma once

#include "tools/doctor/facts.hpp"

namespace hush::doctor {

// The MutatingWebhookConfiguration, or null if none is registered.
Task<boost::json::value> find_webhook(cluster::Session& session);

// The chart's value onlyNamespaces, as that configuration has it.
std::vector<std::string> only_namespaces(JsonView configuration);

// Reads the state of our webhook, and tries it with a dry run of a pod like one of the members.
Task<Webhook> examine_webhook(const snapshot::Reader& reader, const Facts& facts);

Task<SlicePolicy> find_slice_policy(cluster::Session& session);

}  // namespace hush::doctor
