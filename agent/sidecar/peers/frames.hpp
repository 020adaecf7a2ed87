#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/result.hpp"
#include "net/stream.hpp"

namespace hush::peers {

inline constexpr std::uint32_t kProtocolVersion = 1;

// A status is some 300 bytes, plus the user's tags.
inline constexpr std::size_t kLargestStatus = 60'000;
inline constexpr std::size_t kLargestFrame = 64 << 10;

// A host that has gone is noticed even when nothing is being sent.
inline constexpr net::Keepalive kLinkKeepalive{.idle = 10s, .timeout = 20s};

std::string to_frame(std::string_view message);

// Takes the first message out of `buffer`, if all of it is there.
Result<std::optional<std::string>> take_frame(std::string& buffer);

// Throws Failure at the end of the stream, too.
Task<std::string> read_frame(net::Stream& stream, std::string& buffer);

}  // namespace hush::peers
