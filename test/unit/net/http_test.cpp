#include <gmock/gmock.h>

#include "net/http_client.hpp"
#include "net/http_server.hpp"
#include "support/tasks.hpp"

namespace hush::net {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

Listener::Handler reciting(std::vector<std::string> pieces) {
  return [pieces = std::move(pieces)](Stream stream) { return test::recite(std::move(stream), pieces); };
}

Listener::Handler echo_server() {
  return serve_http({.head_limit = 200, .body_limit = 10},
                    [](const Request& request) { return respond_text(200, request.body); });
}

Task<std::string> exchange(Address address, std::string request) {
  auto stream = co_await connect(address, 10s);
  co_await stream.write(request);
  std::string reply;
  co_await stream.read_into(reply);
  co_return reply;
}

TASK_TEST(MessageReader, GivesTheSameBytesWhereverTheMessageIsCut) {
  const std::string first =
      "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3;x=y\r\nabc\r\n2\r\nde\r\n0\r\nT: v\r\n\r\n";
  const std::string both = first + "HTTP/1.1 204 No Content\r\n\r\n";
  for (std::size_t cut = 1; cut < both.size(); ++cut) {
    const test::Server server(executor, reciting({both.substr(0, cut), both.substr(cut)}));
    MessageReader reader(co_await connect(server.address, 10s), MessageReader::Kind::responses);
    co_await reader.read_head();
    auto whole = reader.take();
    while (!reader.done()) {
      co_await reader.read_more();
      const auto piece = reader.take();
      whole.wire += piece.wire;
      whole.body += piece.body;
    }
    EXPECT_EQ(whole.wire, first) << cut;
    EXPECT_EQ(whole.body, "abcde") << cut;
    const auto second = co_await reader.read_head();
    EXPECT_EQ(second.status, 204) << cut;
  }
}

TASK_TEST(MessageReader, HandsOnAChunkWithItsLineEndBeforeTheNextBegins) {
  const std::string wire = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n";
  const test::Server server(executor, reciting({wire}));
  MessageReader reader(co_await connect(server.address, 10s), MessageReader::Kind::responses);
  co_await reader.read_head();
  EXPECT_EQ(reader.take().wire, wire);
  EXPECT_TRUE(reader.between_chunks());
  const auto failure = co_await test::failure_of(reader.read_more());
  EXPECT_EQ(failure, "closed in the middle of a message");
}

TASK_TEST(HttpServer, RefusesWhatIsOverALimitOrNoHttp) {
  const test::Server server(executor, echo_server());
  const std::map<std::string, std::string> cases = [] {
    return std::map<std::string, std::string>{
        {"POST / HTTP/1.1\r\nContent-Length: 10\r\n\r\n0123456789", "200"},
        {"POST / HTTP/1.1\r\nContent-Length: 11\r\n\r\n", "413"},
        {"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nb\r\n0123456789a\r\n", "413"},
        {"GET / HTTP/1.1\r\nX: " + std::string(300, 'x'), "431"},
        {"\x16\x03\x01 hello\r\n\r\n", "400"}};
  }();
  for (const auto& [request, status] : cases) {
    const auto reply = co_await exchange(server.address, request);
    EXPECT_THAT(reply, StartsWith("HTTP/1.1 " + status)) << request;
  }
}

TASK_TEST(Listener, MakesRoomByClosingTheOldestConnection) {
  const test::Server server(executor, echo_server(), 1);
  auto idle = co_await connect(server.address, 10s);
  const std::string request = "GET / HTTP/1.1\r\n\r\n";
  const auto reply = co_await exchange(server.address, request);
  EXPECT_THAT(reply, StartsWith("HTTP/1.1 200"));
  std::string nothing;
  const bool open = co_await idle.read_into(nothing);
  EXPECT_FALSE(open);
}

TASK_TEST(HttpClient, GivesUpOnASilentServer) {
  const test::Server server(executor, [](const Stream&) { return sleep(1h); });
  HttpClient client(dial_by({.server = server.address}), "host");
  const Request request{.target = "/"};
  const auto failure = co_await test::failure_of(client.fetch(request, 20ms, 100));
  EXPECT_EQ(failure, "timed out");
}

TASK_TEST(Connect, NeverDialsTheGateItself) {
  const test::Server server(executor, echo_server());
  for (const auto* host : std::to_array({"127.0.0.1", "::ffff:127.0.0.1", "0.0.0.0"})) {
    const Address address{host, server.address.port};
    const auto failure = co_await test::failure_of(connect(address, 10s, server.address));
    EXPECT_THAT(failure, HasSubstr("own gate")) << host;
  }
}

TASK_TEST(Signal, AWaitEndsAtItsDeadline) {
  Signal signal;
  const bool notified = co_await signal.wait(Clock::now() + 1ms);
  EXPECT_FALSE(notified);
}

TEST(Http, TextFromOutsideCannotBreakOutOfItsLine) {
  EXPECT_THROW(to_wire(Request{.target = "/", .headers = {{"Authorization", "a\r\nX: y"}}}), Failure);
  EXPECT_THROW(to_wire(Request{.target = "/ HTTP/1.1"}), Failure);
  EXPECT_EQ(percent_encode("a/b?c=d e"), "a%2Fb%3Fc%3Dd%20e");
}

TEST(Address, TakesIPv4IPv6AndEveryInterface) {
  EXPECT_EQ(*parse_listen_address(":9547"), (Address{"", 9547}));
  EXPECT_EQ(*parse_listen_address("[::1]:443"), (Address{"::1", 443}));
  EXPECT_EQ(*parse_listen_address("localhost:1"), (Address{"127.0.0.1", 1}));
  for (const auto* text : {"", "9547", ":0", ":65536", "::1:443", "example.com:1", "u@127.0.0.1:1"})
    EXPECT_FALSE(parse_listen_address(text)) << text;
}

TEST(Address, AUrlsPasswordStaysOutOfItsError) {
  EXPECT_EQ(parse_url("[fd00::1]:6443")->address, (Address{"fd00::1", 6443}));
  EXPECT_EQ(parse_url("http://db/patroni/")->path, "/patroni");
  EXPECT_THAT(parse_url("ftp://user:secret@db").error().message, testing::Not(HasSubstr("secret")));
}

}  // namespace
}  // namespace hush::net
