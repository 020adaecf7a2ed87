#pragma once

#include <cstddef>
#include <string>

#include "tools/rollout/runner.hpp"

namespace hush::rollout {

// Plans for every cluster in the session's scope, or for those with the scope `only`. It changes nothing.
Task<Summary> survey(Context& context, std::string only);

// Works on `parallel` clusters at a time. After a failure or an interrupt it starts no more.
Task<> carry_out(Context& context, Summary& summary, std::size_t parallel, std::string only);

}  // namespace hush::rollout
