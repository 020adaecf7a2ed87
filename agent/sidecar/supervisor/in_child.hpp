#pragma once

#include <functional>
#include <string>

#include "base/result.hpp"

namespace hush::supervisor {

// Runs `work` in a process that then ends, so that the memory it takes is given back whole. If that does not
// succeed, it runs in this process. OpenSSL's tables would otherwise be held here and copied by the worker.
Result<std::string> in_child(const std::function<Result<std::string>()>& work);

}  // namespace hush::supervisor
