#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "base/files.hpp"
#include "net/task.hpp"

namespace hush::net {

// One end of a Unix socket between two processes. It carries short messages, each with a descriptor or none.
// Copies share the socket, which closes with the last of them.
class Channel {
 public:
  struct Received {
    enum class Kind { message, silence, end };
    Kind kind = Kind::message;
    std::string text;
    os::Descriptor descriptor;
  };

  // `socket` is a non-blocking SOCK_SEQPACKET.
  Channel(const Executor& executor, os::Descriptor socket);

  // Replaces whatever is at `path`. The result can only accept.
  static Result<Channel> listen(const Executor& executor, const std::filesystem::path& path);
  static Result<Channel> connect(const Executor& executor, const std::filesystem::path& path);
  Task<Channel> accept() const;

  // Never waits: false if the other side has gone, or has too much to read. `text` is not empty.
  bool send(std::string_view text, const os::Descriptor& descriptor = {}) const;

  Task<Received> receive(Instant deadline = Instant::max()) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace hush::net
