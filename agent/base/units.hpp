#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace hush {

using namespace std::chrono_literals;

// Every decision runs on the monotonic clock, so a jump of the wall clock changes none.
using Clock = std::chrono::steady_clock;
using Instant = Clock::time_point;
using Duration = std::chrono::milliseconds;

struct Bytes {
  std::uint64_t count = 0;
  auto operator<=>(const Bytes&) const = default;
};

// A position in the write-ahead log.
struct Lsn {
  std::uint64_t offset = 0;
  auto operator<=>(const Lsn&) const = default;
};

// Zero if `position` has reached `head`.
constexpr Bytes distance(Lsn position, Lsn head) {
  return Bytes{head > position ? head.offset - position.offset : 0};
}

// Both parsers take Kubernetes' and PostgreSQL's spellings. Their errors list the accepted forms.
Result<Bytes> parse_size(std::string_view text);
Result<Duration> parse_duration(std::string_view text);

// The largest unit that loses nothing: "16MiB", "90s". The parsers read these back.
std::string to_string(Bytes size);
std::string to_string(Duration duration);

}  // namespace hush
