#pragma once

#include <vector>

#include "tools/doctor/check.hpp"
#include "tools/doctor/facts.hpp"

namespace hush::doctor {

// Whether a new pod would be given an agent. It stops at a failure that would fail the later checks too.
void add_webhook_checks(std::vector<Check>& checks, const Facts& facts);

// Whether the leaders' EndpointSlices stand still. It adds nothing where no lock is an Endpoints object.
void add_slice_check(std::vector<Check>& checks, const Facts& facts);

// The API server admitted a pod that had opted in, and did not show it to the webhook.
Issue webhook_not_called(JsonView configuration, const std::string& name_space);

}  // namespace hush::doctor
