#include <gmock/gmock.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "support/tasks.hpp"

namespace hush::net {
namespace {

// A stream, and its descriptor for as long as it is open.
struct Inspected {
  explicit Inspected(const Executor& executor)
      : descriptor(::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0)),
        stream(executor, os::Descriptor(descriptor)) {}

  Duration timeout() const {
    int milliseconds = 0;
    socklen_t size = sizeof milliseconds;
    ::getsockopt(descriptor, IPPROTO_TCP, TCP_USER_TIMEOUT, &milliseconds, &size);
    return milliseconds * 1ms;
  }

  int descriptor;
  Stream stream;
};

TASK_TEST(Keepalive, AChangeReachesTheOpenStreamsAndTheLaterOnes) {
  KeepaliveGroup group({.timeout = 30s});
  Inspected early(executor);
  Inspected closed(executor);
  group.add(early.stream);
  group.add(closed.stream);
  closed.stream.close();
  EXPECT_EQ(early.timeout(), 30s);

  group.set({.timeout = 120s});
  Inspected late(executor);
  group.add(late.stream);

  EXPECT_EQ(early.timeout(), 120s);
  EXPECT_EQ(late.timeout(), 120s);
  co_return;
}

// How many bytes reach a reader that starts only after the sender has filled its buffer and closed.
Task<ssize_t> delivered(bool discard) {
  const auto listening = *listen_on({"127.0.0.1", 0});
  const Address address{"127.0.0.1", local_port(listening)};
  auto sender = co_await connect(address, 10s);
  if (discard) sender.discard_unsent_on_close();
  const os::Descriptor reader(::accept(listening.get(), nullptr, nullptr));
  std::string data(32 << 20, 'x');
  sender.expire_after(50ms);
  auto writing = sender.write(data);
  const auto failure = co_await test::failure_of(std::move(writing));
  EXPECT_EQ(failure, "timed out");
  co_return ::recv(reader.get(), data.data(), data.size(), MSG_WAITALL);
}

TASK_TEST(Closing, DiscardsWhatIsUnsentOnlyIfAskedTo) {
  const auto usually = co_await delivered(false);
  const auto if_asked = co_await delivered(true);
  EXPECT_LT(if_asked, usually / 2);
}

}  // namespace
}  // namespace hush::net
