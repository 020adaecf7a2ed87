#include "net/race.hpp"

#include <gmock/gmock.h>

#include "net/connect.hpp"
#include "support/tasks.hpp"

namespace hush::net {
namespace {

using testing::HasSubstr;

// The servers' side of a handshake, which takes this long.
Task<> greet(Stream client, Duration delay) {
  co_await sleep(delay);
  co_await client.write("hello");
  for (std::string data; co_await client.read_into(data);) data.clear();
}

Listener::Handler greeting_after(Duration delay) {
  return [delay](Stream client) { return greet(std::move(client), delay); };
}

Task<> await_greeting(Stream server) {
  std::string data;
  if (!co_await server.read_into(data)) throw Failure("closed");
}

TASK_TEST(Race, ASilentAddressGivesWayToTheNext) {
  const test::Server silent(executor, greeting_after(1h));
  const test::Server working(executor, greeting_after(0s));
  Race race({.addresses = {silent.address, working.address}, .handshake = await_greeting});
  const auto winner = co_await race.finish();
  EXPECT_EQ(winner.address, working.address);
}

TASK_TEST(Race, ASlowAddressIsNotGivenUpForTheOthers) {
  const test::Server slow(executor, greeting_after(1500ms));
  const test::Server silent(executor, greeting_after(1h));
  Race race({.addresses = {slow.address, silent.address, silent.address}, .handshake = await_greeting});
  const bool reached = co_await race.reach();
  EXPECT_TRUE(reached);
  const auto winner = co_await race.finish();
  EXPECT_EQ(winner.address, slow.address);
}

TASK_TEST(Race, EndsWithItsClientOrItsTimeout) {
  const test::Server silent(executor, greeting_after(1h));
  auto client = co_await connect(silent.address, 10s);
  client.expire_after(100ms);
  Race abandoned({.addresses = {silent.address}, .handshake = await_greeting, .client = client});
  const auto first = co_await test::failure_of(abandoned.finish());
  EXPECT_THAT(first, HasSubstr("the client gave up"));

  Race limited({.addresses = {silent.address}, .handshake = await_greeting, .timeout = 100ms});
  const auto second = co_await test::failure_of(limited.finish());
  EXPECT_THAT(second, HasSubstr("timed out"));
}

TEST(OwnAddress, IsOneThatThisHostHas) {
  EXPECT_TRUE(is_own_address("127.0.0.1"));
  EXPECT_FALSE(is_own_address("192.0.2.1"));
  EXPECT_FALSE(is_own_address("localhost"));
}

}  // namespace
}  // namespace hush::net
