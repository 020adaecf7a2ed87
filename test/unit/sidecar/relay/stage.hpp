#pragma once

#include <array>
#include <functional>
#include <memory>
#include <thread>

#include <arpa/inet.h>
#include <boost/asio/io_context.hpp>
#include <gmock/gmock.h>
#include <sys/socket.h>

#include "net/listener.hpp"
#include "sidecar/relay/config.hpp"
#include "support/folder.hpp"

namespace hush::test {

// One end of a TCP connection, which never waits.
struct End {
  os::Descriptor socket;
  std::string data;

  void write(std::string_view text) const { ::send(socket.get(), text.data(), text.size(), MSG_NOSIGNAL); }

  // Reads what there is into `data`.
  bool open() {
    for (std::array<char, 4096> block{};;) {
      const auto count = ::recv(socket.get(), block.data(), block.size(), MSG_DONTWAIT);
      if (count <= 0) return count < 0 && errno == EAGAIN;
      data.append(block.data(), static_cast<std::size_t>(count));
    }
  }
};

// A TLS record with a body of this size.
inline std::string record(char type, std::size_t size) {
  return std::string{type, 3, 3, static_cast<char>(size >> 8), static_cast<char>(size & 0xff)} +
         std::string(size, '\x17');
}
inline constexpr char kHandshake = 22;
inline constexpr char kEncrypted = 23;

// An event loop and what runs on it. Destroying it is a kill.
template <class T>
struct Container {
  boost::asio::io_context loop{1};
  std::optional<T> program;
  bool paused = false;

  void step() {
    loop.restart();
    if (!paused) loop.poll();
  }
};

// The test plays both Patroni and the API server, and runs the containers between them step by step.
class Stage : public testing::Test {
 protected:
  Stage() {
    config.upstream = {"127.0.0.1", net::local_port(api)};
    config.listen = {"127.0.0.1", net::local_port(reserved_)};
    config.state_dir = state.path;
  }

  virtual void step() = 0;

  bool within(Duration limit, const std::function<bool()>& condition) {
    for (const auto deadline = Clock::now() + limit; Clock::now() < deadline;
         std::this_thread::sleep_for(1ms)) {
      step();
      if (condition()) return true;
    }
    return false;
  }
  bool eventually(const std::function<bool()>& condition) { return within(20s, condition); }
  // Long enough for the relay to have looked at its connections three times.
  bool stays(const std::function<bool()>& condition) {
    return !within(400ms, [&] { return !condition(); });
  }

  // Has no socket if the port is closed.
  End connect() const {
    os::Descriptor socket(::socket(AF_INET, SOCK_STREAM, 0));
    const auto address = loopback(config.listen.port);
    if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) return {};
    return {std::move(socket)};
  }

  End accept(const os::Descriptor& listening) {
    End end;
    EXPECT_TRUE(eventually([&] {
      end.socket = os::Descriptor(::accept(listening.get(), nullptr, nullptr));
      return static_cast<bool>(end.socket);
    }));
    return end;
  }

  void carry(const End& from, End& to, const std::string& text) {
    to.data.clear();
    from.write(text);
    EXPECT_TRUE(eventually([&] { return to.open() && to.data == text; }));
  }

  struct Relayed {
    End client;
    End server;
  };
  // A relayed connection whose last request has been answered.
  Relayed idle_connection() {
    auto client = connect();
    auto server = accept(api);
    carry(client, server, record(kEncrypted, 500));
    carry(server, client, record(kEncrypted, 5000));
    return {std::move(client), std::move(server)};
  }

  Folder state;
  os::Descriptor api = *net::listen_on({"127.0.0.1", 0});
  relay::RelayConfig config;

 private:
  static sockaddr_in loopback(std::uint16_t port) { return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}}; }

  // Bound but not listening: no other test is given this port, and a listener can still take it.
  static os::Descriptor reserve_port() {
    os::Descriptor socket(::socket(AF_INET, SOCK_STREAM, 0));
    const int yes = 1;
    const auto address = loopback(0);
    ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    EXPECT_EQ(::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
    return socket;
  }

  os::Descriptor reserved_ = reserve_port();
};

}  // namespace hush::test
