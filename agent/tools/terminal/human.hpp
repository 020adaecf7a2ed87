#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace hush::terminal {

// "0 B", "1.5 KiB", "160 MiB".
std::string bytes(std::uint64_t count);

// At most two units, as in kubectl's AGE: "250ms", "45s", "2m5s", "3h", "2d4h".
std::string duration(std::chrono::milliseconds span);

// A fraction as "10%". Only 0 reads "0%", and only 1 reads "100%".
std::string percent(double fraction);

// "0.03", "6.0", "120".
std::string rate(double value);

// "1 pod", "3 pods".
std::string count(std::size_t number, std::string_view noun);

// "a", "a and b", "a, b, c and 4 more".
std::string listing(const std::vector<std::string>& names, std::size_t limit = 3);

}  // namespace hush::terminal
