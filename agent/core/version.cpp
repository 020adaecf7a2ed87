#include "core/version.hpp"

namespace hush::core {

std::string_view version() {
  return HUSH_VERSION;
}

}  // namespace hush::core
