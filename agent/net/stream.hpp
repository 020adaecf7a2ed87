#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.hpp"
#include "net/task.hpp"
#include "net/tls.hpp"

namespace hush::net {

// A connection is given up when the other host has been silent for `timeout`. Probing starts after `idle`.
struct Keepalive {
  Duration idle = 20s;
  Duration timeout = 30s;
  bool operator==(const Keepalive&) const = default;
};

// A TCP connection, with or without TLS. One task may read while another writes. Copies share the
// connection, so that a third party can close it.
class Stream {
 public:
  // `socket` is non-blocking, and connected or connecting.
  Stream(const Executor& executor, os::Descriptor socket);

  Task<> finish_connecting();
  // For a library that reads and writes the socket itself.
  Task<> wait_until_ready(bool to_write);
  // An empty `server_name` is not checked.
  Task<> handshake_as_client(const TlsContext& tls, const std::string& server_name);
  Task<> handshake_as_server(const TlsContext& tls);

  // Appends what has arrived, waiting for at least a byte. False once the other side has closed.
  Task<bool> read_into(std::string& buffer);
  Task<> write(std::string_view data);

  // Waiting and later operations throw Failure.
  void close();
  // Closes the stream at that time, unless it is called again first.
  void expire_at(Instant deadline);
  void expire_after(Duration timeout) { expire_at(Clock::now() + timeout); }
  void never_expire() { expire_at(Instant::max()); }

  void keep_alive(const Keepalive& keepalive);
  // What has not been delivered when the stream is closed, or when the process dies, never is. The kernel
  // would otherwise go on trying.
  void discard_unsent_on_close();

  // Whether either side has closed, even if there is data left to read.
  bool hung_up() const;
  std::string peer_fingerprint() const;

  bool operator==(const Stream&) const = default;

 private:
  friend class KeepaliveGroup;
  struct State;
  std::shared_ptr<State> state_;
};

// Streams with one Keepalive, which can change while they are open. It does not keep them open.
class KeepaliveGroup {
 public:
  explicit KeepaliveGroup(const Keepalive& keepalive) : keepalive_(keepalive) {}

  void add(Stream& stream);
  void set(const Keepalive& keepalive);

 private:
  Keepalive keepalive_;
  std::vector<std::weak_ptr<Stream::State>> streams_;
};

// Copies bytes until `from` ends or either stream fails, and then closes both.
Task<> pump(Stream from, Stream to);

}  // namespace hush::net
