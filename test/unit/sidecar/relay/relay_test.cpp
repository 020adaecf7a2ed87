#include "sidecar/relay/relay.hpp"

#include <fcntl.h>

#include "net/http_client.hpp"
#include "net/http_server.hpp"
#include "sidecar/relay/routes.hpp"
#include "sidecar/relay/stage.hpp"
#include "sidecar/supervisor/keys.hpp"
#include "sidecar/worker/list_check.hpp"
#include "support/tasks.hpp"

namespace hush::relay {
namespace {

using test::kEncrypted;
using test::kHandshake;
using test::record;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Traffic, NeitherTheHandshakeNorSessionTicketsAreAReply) {
  const auto now = Clock::now();
  Traffic traffic(now);
  const auto idle = [&] { return traffic.between_requests(now + 5s, 10s); };
  EXPECT_FALSE(idle());

  // The server asks for a second hello, whose bytes come one by one.
  traffic.from_client(record(kHandshake, 512), now);
  traffic.from_server(90, now);
  for (const char byte : record(kHandshake, 512)) traffic.from_client({&byte, 1}, now);
  traffic.from_server(4000, now);
  EXPECT_FALSE(idle());

  traffic.from_client(record(20, 1) + record(kEncrypted, 53) + record(kEncrypted, 1500), now);
  traffic.from_server(255, now);
  traffic.from_server(255, now);
  EXPECT_FALSE(idle());
  EXPECT_TRUE(traffic.between_requests(now + 11s, 10s)) << "Patroni has given up by then";

  traffic.from_server(1800, now);
  EXPECT_TRUE(idle());
  EXPECT_FALSE(traffic.between_requests(now + 10ms, 10s)) << "more of the reply may follow";
  traffic.from_client(record(kEncrypted, 1500), now);
  EXPECT_FALSE(idle());
  EXPECT_EQ(traffic.received(), 6400U);
}

TEST(Routes, AddressesComeBeforeNamesAndAnUnprovedUpstreamLate) {
  const net::Address cluster_ip{"192.0.2.1", 443};
  const net::Address other_ip{"192.0.2.2", 6443};
  const net::Address name{"api.example.invalid", 443};
  RelayConfig config{.upstream = other_ip, .upstream_in_environment = cluster_ip, .fallback = cluster_ip};
  EXPECT_THAT(routes(config, false), ElementsAre(cluster_ip, other_ip));
  EXPECT_THAT(routes(config, true), ElementsAre(other_ip, cluster_ip));
  config.upstream = name;
  EXPECT_THAT(routes(config, true), ElementsAre(cluster_ip, name));
  config.upstream_in_environment = name;
  EXPECT_THAT(routes(config, true), ElementsAre(cluster_ip, name));
}

TEST(Routes, TheFallbackIsTheHostAliasThatIsNotLoopback) {
  const std::string hosts = "# 192.0.2.9 kubernetes\n::1 kubernetes\n192.0.2.8 kubernetes.default\n\n";
  EXPECT_EQ(find_fallback(hosts, 443), std::nullopt);
  EXPECT_EQ(find_fallback(hosts + "192.0.2.1\tapi\tkubernetes\r\n", 443), (net::Address{"192.0.2.1", 443}));
}

class Relaying : public test::Stage {
 protected:
  Relaying() {
    relay.use_socket(*net::listen_on(config.listen));
    relay.set_accepting(true);
  }
  void step() override { container.step(); }

  // The status with which this request of Patroni's is answered, or 0 if it is dropped or relayed.
  unsigned ask(const std::string& ca, const std::string& target) {
    auto client = connect();
    std::optional<unsigned> status;
    net::spawn(container.loop.get_executor(), request(std::move(client.socket), ca, target, status));
    EXPECT_TRUE(eventually([&] {
      const os::Descriptor hung_up_on(::accept(api.get(), nullptr, nullptr));
      relayed += hung_up_on ? 1 : 0;
      return status.has_value();
    }));
    return status.value_or(0);
  }

  static Task<> request(os::Descriptor socket, std::string ca, std::string target,
                        std::optional<unsigned>& status) {
    ::fcntl(socket.get(), F_SETFL, O_NONBLOCK);
    const auto executor = co_await boost::asio::this_coro::executor;
    net::Stream stream(executor, std::move(socket));
    try {
      const auto tls = *net::TlsContext::client({.ca = ca});
      const std::string name = "kubernetes";
      co_await stream.handshake_as_client(tls, name);
      const auto wire = "GET " + target + " HTTP/1.1\r\nUser-Agent: Patroni/4.1.5\r\n\r\n";
      co_await stream.write(wire);
      net::MessageReader reader(stream, net::MessageReader::Kind::responses);
      const auto head = co_await reader.read_head();
      status = head.status;
    } catch (const Failure&) {
      status = 0;
    }
  }

  void stay_away() {
    EXPECT_TRUE(eventually([&] { return !relay.in_use(); }));
    EXPECT_TRUE(stays([&] { return !relay.in_use(); }));
  }

  void come_and_go() {
    auto connection = idle_connection();
    connection.client = {};
    stay_away();
  }

  test::Container<Relay> container;
  Relay& relay = container.program.emplace(container.loop.get_executor(), config);
  int relayed = 0;
};

TEST_F(Relaying, EitherSideEndsTheConnectionForTheOther) {
  auto first = idle_connection();
  auto second = idle_connection();
  first.client = {};
  second.server = {};
  EXPECT_TRUE(eventually([&] { return !first.server.open() && !second.client.open() && !relay.in_use(); }));
}

TEST_F(Relaying, TriesTheNextAddressAndDropsTheClientIfNoneIsLeft) {
  config.upstream_in_environment = config.listen;  // is never dialled
  auto connection = idle_connection();

  net::cut(api);
  auto client = connect();
  EXPECT_TRUE(eventually([&] { return !client.open(); }));
  carry(connection.client, connection.server, "the other goes on");
}

TEST_F(Relaying, ARequestWhoseCallerHasGoneIsNotSent) {
  connect().write("too late");
  auto server = accept(api);
  EXPECT_TRUE(eventually([&] { return !server.open(); }));
  EXPECT_EQ(server.data, "");
}

TEST_F(Relaying, NorIsOneThatWasMadeAndGivenUpDuringAPause) {
  auto connection = idle_connection();
  connection.server.data.clear();

  connection.client.write("too late");
  connection.client = {};

  EXPECT_TRUE(eventually([&] { return !connection.server.open(); }));
  EXPECT_EQ(connection.server.data, "");
}

TEST_F(Relaying, CutsNothingWithoutARecentList) {
  relay.hand_over(true, Instant());
  EXPECT_TRUE(stays([&] { return !relay.wants_lists(); })) << "there is nothing to cut";

  auto connection = idle_connection();
  EXPECT_TRUE(eventually([&] { return relay.wants_lists(); }));
  relay.hand_over(true, Clock::now());
  EXPECT_TRUE(stays([&] { return connection.client.open(); }));
  relay.hand_over(false, Clock::now() + 1min);
  EXPECT_TRUE(stays([&] { return connection.client.open(); }));

  relay.hand_over(true, Clock::now() + 1min);
  EXPECT_TRUE(eventually([&] { return !connection.client.open() && !connection.server.open(); }));
  EXPECT_FALSE(relay.wants_lists());
}

TEST_F(Relaying, LetsASlowRenewalOnANewConnectionFinish) {
  auto client = connect();
  auto server = accept(api);
  carry(client, server, record(kHandshake, 512));
  carry(server, client, record(kHandshake, 3000));
  carry(client, server, record(kEncrypted, 53) + record(kEncrypted, 1500));
  carry(server, client, record(kEncrypted, 250));
  relay.hand_over(true, Clock::now() + 1min);
  EXPECT_TRUE(stays([&] { return client.open(); }));

  client.data.clear();
  server.write(record(kEncrypted, 2000));
  EXPECT_TRUE(eventually([&] { return !client.open(); }));
  EXPECT_EQ(client.data, record(kEncrypted, 2000));
}

TEST_F(Relaying, CutsOneAtATimeAndTheLastUsedFirst) {
  auto watch = idle_connection();
  auto requests = idle_connection();
  EXPECT_TRUE(stays([&] { return requests.client.open(); }));
  relay.hand_over(true, Clock::now() + 1min);
  EXPECT_TRUE(eventually([&] { return !requests.server.open(); }));
  EXPECT_TRUE(watch.client.open());
  EXPECT_TRUE(eventually([&] { return !watch.client.open(); }));
}

TEST_F(Relaying, OpensOnlyTheFirstConnectionOfAPatroniThatWantsTheApiServers) {
  const auto ca = supervisor::load_or_make_keys(state.path, config.listen.host)->gate.ca;
  const std::string api_servers = "/api/v1/namespaces/default/endpoints/kubernetes";
  come_and_go();
  EXPECT_EQ(ask(ca, api_servers), 0U) << "it has never asked the gate";
  EXPECT_EQ(relayed, 1);

  state.write("bypass-api-service", "");
  stay_away();
  EXPECT_EQ(ask(ca, api_servers), 0U)
      << "the last connection was ended by the server, so Patroni is retrying";
  EXPECT_EQ(relayed, 2);

  come_and_go();
  EXPECT_EQ(ask(ca, api_servers), 403U);

  come_and_go();
  EXPECT_EQ(ask(ca, "/api/v1/namespaces/db/endpoints/lock"), 0U);
  EXPECT_EQ(relayed, 2);
  idle_connection();
}

// Lists of pods, endpoints and ConfigMaps get these statuses. Patroni uses Endpoints.
Task<std::string> outcome_of_lists(Executor executor, unsigned pods, unsigned endpoints, unsigned config_maps,
                                   Duration limit = 20s) {
  const auto respond = [=](const net::Request& request) {
    const auto target = *net::parse_target(request.target);
    EXPECT_EQ(target.query.find("labelSelector")->second, "app=db,scope=a");
    const auto& kind = target.segments.back();
    const auto status = kind == "pods" ? pods : (kind == "endpoints" ? endpoints : config_maps);
    if (status != 200) return net::respond_text(status, kind);
    const std::string annotation = kind == "endpoints" ? "initialize" : "other";
    return net::respond_text(200, R"({"items":[{"metadata":{"annotations":{")" + annotation + R"(":""}}}]})");
  };
  const test::Server server(executor, net::serve_http({}, respond));
  kube::Client client(net::HttpClient(net::dial_by({.server = server.address}), "api"), [] { return ""; });
  auto lists = worker::check_lists(client, "db", "app=db,scope=a", limit);
  co_return co_await test::failure_of(std::move(lists));
}

TASK_TEST(ListCheck, NeedPodsAndPatronisKindOfLockAndAnyOtherThatThePodMayList) {
  struct Case {
    unsigned pods, endpoints, config_maps;
    const char* outcome;
  };
  static constexpr auto kCases = std::to_array<Case>({{200, 200, 200, "no failure"},
                                                      {200, 403, 200, "403: endpoints"},
                                                      {200, 200, 403, "no failure"},
                                                      {200, 403, 403, "403"},
                                                      {403, 200, 200, "403: pods"},
                                                      {429, 200, 200, "429: pods"},
                                                      {200, 429, 200, "429: endpoints"},
                                                      {200, 403, 500, "500: configmaps"}});
  for (const auto& each : kCases) {
    const auto outcome = co_await outcome_of_lists(executor, each.pods, each.endpoints, each.config_maps);
    EXPECT_THAT(outcome, HasSubstr(each.outcome));
  }
  const auto slow = co_await outcome_of_lists(executor, 200, 200, 200, 0s);
  EXPECT_NE(slow, "no failure");
}

}  // namespace
}  // namespace hush::relay
