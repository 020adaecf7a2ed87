#include "sidecar/peers/frames.hpp"

#include <utility>

#include <boost/endian/conversion.hpp>

namespace hush::peers {
namespace {

constexpr std::size_t kPrefix = 4;

}  // namespace

std::string to_frame(std::string_view message) {
  std::string frame(kPrefix, '\0');
  boost::endian::store_big_u32(reinterpret_cast<unsigned char*>(frame.data()),
                               static_cast<std::uint32_t>(message.size()));
  return frame.append(message);
}

Result<std::optional<std::string>> take_frame(std::string& buffer) {
  if (buffer.size() < kPrefix) return std::nullopt;
  const std::size_t size = boost::endian::load_big_u32(reinterpret_cast<const unsigned char*>(buffer.data()));
  if (size > kLargestFrame) return Error{"a frame is over " + std::to_string(kLargestFrame) + " bytes"};
  if (buffer.size() < kPrefix + size) return std::nullopt;
  auto message = buffer.substr(kPrefix, size);
  buffer.erase(0, kPrefix + size);
  return message;
}

Task<std::string> read_frame(net::Stream& stream, std::string& buffer) {
  for (;;) {
    auto message = take_frame(buffer);
    if (!message) throw Failure(message.error().message);
    if (*message) co_return **std::move(message);
    if (!co_await stream.read_into(buffer)) throw Failure("closed by the other side");
  }
}

std::shared_ptr<FrameSender> FrameSender::start(const Executor& executor, net::Stream stream) {
  auto sender = std::make_shared<FrameSender>(std::move(stream));
  net::spawn(executor, keep_sending(sender));
  return sender;
}

void FrameSender::send(std::string_view message) {
  unsent_ = to_frame(message);
  wake_.notify();
}

void FrameSender::close() {
  closed_ = true;
  stream_.close();
  wake_.notify();
}

Task<> FrameSender::keep_sending(std::shared_ptr<FrameSender> self) {
  try {
    while (!self->closed_) {
      const auto frame = std::exchange(self->unsent_, {});
      if (frame.empty()) {
        co_await self->wake_.wait();
      } else {
        co_await self->stream_.write(frame);
      }
    }
  } catch (const Failure&) {
    self->close();
  }
}

}  // namespace hush::peers
