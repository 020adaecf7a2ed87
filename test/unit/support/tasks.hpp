#pragma once

#include <boost/asio/this_coro.hpp>

#include "net/connect.hpp"
#include "net/listener.hpp"

namespace hush::test {

// A listener on a free loopback port.
struct Server {
  Server(const Executor& executor, net::Listener::Handler handler, std::size_t limit = 16)
      : Server(executor, *net::listen_on({"127.0.0.1", 0}), std::move(handler), limit) {}

  net::Address address;
  net::Listener listener;

 private:
  Server(const Executor& executor, os::Descriptor socket, net::Listener::Handler handler, std::size_t limit)
      : address{"127.0.0.1", net::local_port(socket)},
        listener(executor, std::move(socket), limit, std::move(handler)) {
    listener.set_accepting(true);
  }
};

// Sends each piece by itself, then closes.
inline Task<> recite(net::Stream stream, std::vector<std::string> pieces) {
  for (const auto& piece : pieces) {
    co_await stream.write(piece);
    co_await net::sleep(1ms);
  }
}

// What the failure said, or "no failure".
template <class T>
Task<std::string> failure_of(Task<T> task) {
  try {
    co_await std::move(task);
  } catch (const Failure& failure) {
    co_return failure.what();
  }
  co_return "no failure";
}

}  // namespace hush::test

// A test whose body is a coroutine with an `executor`.
#define TASK_TEST(suite, name)                                       \
  hush::Task<> suite##_##name(const hush::Executor& executor);       \
  hush::Task<> suite##_##name##_start() {                            \
    const auto executor = co_await boost::asio::this_coro::executor; \
    co_await suite##_##name(executor);                               \
  }                                                                  \
  TEST(suite, name) {                                                \
    hush::net::run(suite##_##name##_start());                        \
  }                                                                  \
  hush::Task<> suite##_##name([[maybe_unused]] const hush::Executor& executor)
