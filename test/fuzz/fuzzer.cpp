// libFuzzer's entry. HUSH_FUZZ_TARGET names the parser.
#include <cstdint>
#include <cstdlib>

#include "targets.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const auto target = [] {
    const char* name = std::getenv("HUSH_FUZZ_TARGET");
    return hush::fuzz::targets().at(name != nullptr ? name : "");
  }();
  target({reinterpret_cast<const char*>(data), size});
  return 0;
}
