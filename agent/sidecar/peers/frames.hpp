#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.hpp"
#include "net/stream.hpp"

namespace hush::peers {

inline constexpr std::uint32_t kProtocolVersion = 1;

inline constexpr std::size_t kLargestFrame = 64 << 10;

// A host that has gone is noticed even when nothing is being sent.
inline constexpr net::Keepalive kLinkKeepalive{.idle = 10s, .timeout = 20s};

std::string to_frame(std::string_view message);

// Takes the first message out of `buffer`, if all of it is there.
Result<std::optional<std::string>> take_frame(std::string& buffer);

// Throws Failure at the end of the stream, too.
Task<std::string> read_frame(net::Stream& stream, std::string& buffer);

// Writes frames to a stream. Each message outdates the one before, so only the latest waits to be sent.
class FrameSender {
 public:
  static std::shared_ptr<FrameSender> start(const Executor& executor, net::Stream stream);
  explicit FrameSender(net::Stream stream) : stream_(std::move(stream)) {}

  void send(std::string_view message);
  void close();
  const net::Stream& stream() const { return stream_; }

 private:
  static Task<> keep_sending(std::shared_ptr<FrameSender> self);

  net::Stream stream_;
  std::string unsent_;
  bool closed_ = false;
  net::Signal wake_;
};

}  // namespace hush::peers
