#pragma once

#include <memory>
#include <optional>
#include <string>

#include "net/http.hpp"
#include "net/stream.hpp"

namespace hush::net {

inline Failure bad_message(unsigned status, const std::string& message) {
  return Failure(message, Failure::Kind::bad_message, status);
}

// A message's first line and headers.
struct Head {
  std::string method;   // of a request
  std::string target;   // of a request
  unsigned status = 0;  // of a response
  Headers headers;
  std::optional<std::uint64_t> content_length;
  bool keep_alive = false;
};

// A stretch of a message in both forms: as it came, for a proxy, and as the body that it carries.
struct Piece {
  std::string wire;
  std::string body;
};

// Reads HTTP/1 messages from a stream, one after another, holding only what has not been taken.
class MessageReader {
 public:
  // Of `passed_responses` the headers are not kept, except on the wire.
  enum class Kind { requests, responses, passed_responses };

  MessageReader(Stream stream, Kind kind, std::uint32_t head_limit = 64 << 10);
  MessageReader(MessageReader&&) noexcept;
  MessageReader& operator=(MessageReader&&) noexcept;
  ~MessageReader();

  // Waits for the first byte of the next message. False if the other side closes instead.
  Task<bool> wait_for_message();

  // `bodiless` is for the reply to HEAD or CONNECT, whose headers do not say that it has no body.
  Task<Head> read_head(bool bodiless = false);

  // Waits for more of the current message.
  Task<> read_more();
  // Reads on until the message is done, or more than `limit` bytes of body wait to be taken.
  Task<> read_up_to(std::size_t limit);
  // The rest of the body. Throws past `limit`.
  Task<std::string> read_body(std::size_t limit);

  bool done() const;
  const std::string& body() const;
  // What has been read of this message since the last call.
  Piece take();

  // Whether the wire bytes so far end where a last chunk could follow.
  bool between_chunks() const;

  // Bytes that came after the current message, for when the connection stops being HTTP.
  std::string take_surplus();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hush::net
