// The gate, the mirror and the links on real sockets, against an API server that is half there.
#include "sidecar/gate/stage.hpp"

namespace hush::test {
namespace {

using machines::Reason;
using testing::HasSubstr;
using testing::Not;
using Wired = Stage;

constexpr std::string_view kExpired =
    R"({"type":"ERROR","object":{"kind":"Status","code":410,"message":"too old"}})"
    "\n";

TEST_F(Wired, APositionReachesThePeerAsAnEventAndThePodNot) {
  settle();

  EXPECT_THAT(await(patroni_a.report(50)).body, HasSubstr(json_string(status_at(50))));

  until([&] { return patroni_b.statuses["a"] == status_at(50); });
  EXPECT_EQ(api.pods["a"].status, status_at(1));
  EXPECT_TRUE(api.seen.empty());
  EXPECT_EQ(patroni_b.watch_end, std::nullopt);
}

TEST_F(Wired, OnlyAClientThatRejectsTheCertificateIsReported) {
  const auto get = [&](std::optional<net::TlsContext> tls) {
    net::HttpClient client(net::dial_by({a.address, std::move(tls)}), "api");
    return await(client.fetch({.target = "/"}, 20s, 1 << 20)).status;
  };
  EXPECT_EQ(get(std::nullopt), 0);
  EXPECT_EQ(a.rejections, 0);
  EXPECT_EQ(get(or_fail(net::TlsContext::client({.ca = api.ca()}))), 0);
  until([&] { return a.rejections == 1; });
}

TEST_F(Wired, PatronictlCostsPatroniNothingWhileListsAreRefused) {
  settle();
  api.lists_get = net::respond_text(429, "too many requests");
  Client patronictl(a);
  follow(patronictl);

  patronictl.watch->close();
  until([&] { return api.count("list") >= 2; });
  auto changed = api.pods["b"];
  changed.status = status_at(1, "primary");
  api.put(changed);

  until([&] { return patroni_a.statuses["b"] == status_at(1, "primary"); });
  EXPECT_EQ(await(patronictl.list()).status, 200);
  EXPECT_EQ(patroni_a.watch_end, std::nullopt);
}

TEST_F(Wired, AMalformedEventCostsOnlyTheMirrorsOwnWatch) {
  settle();

  api.send_to_watches("{nope\n", true);
  until([&] {
    return api.count("list") >= 2 && !a.driver.machine().mirror.doubted_since() &&
           !b.driver.machine().mirror.doubted_since();
  });
  await(patroni_a.report(50));

  until([&] { return patroni_b.statuses["a"] == status_at(50); });
  EXPECT_EQ(patroni_b.watch_end, std::nullopt);
}

TEST_F(Wired, AListThatTheMirrorCannotReadIsPassedAsItIs) {
  api.lists_get = net::respond(200, "application/json", "{nope");

  EXPECT_EQ(await(patroni_a.list()).body, "{nope");

  api.lists_get.reset();
  until([&] { return a.driver.machine().mirror.live(); });
}

TEST_F(Wired, APassedWatchIsEndedInOrderOnceTheMirrorCanAnswerTheNextList) {
  api.lists_get = net::respond_text(429, "too many requests");
  ASSERT_EQ(await(patroni_a.list()).status, 429);
  api.lists_get.reset();
  follow(patroni_a);

  until([&] { return patroni_a.watch_end.has_value(); });

  EXPECT_EQ(patroni_a.watch_end, "orderly");
  api.lists_get = net::respond_text(429, "too many requests");
  EXPECT_EQ(await(patroni_a.list()).status, 200);
}

TEST_F(Wired, AnExpiredWatchIsReplacedWithoutANewConnection) {
  settle();
  api.takes_connections = false;

  api.send_to_watches(std::string(kExpired), true);
  until([&] { return api.count("watch") == 2 && a.driver.machine().mirror.live(); });
  auto changed = api.pods["b"];
  changed.status = status_at(1, "primary");
  api.put(changed);

  EXPECT_EQ(api.count("list"), 2);
  until([&] { return a.driver.machine().mirror.members().find("b")->status == changed.status; });
}

TEST_F(Wired, ADroppedRenewalIsNotAnsweredAndIsExplainedOnce) {
  settle();
  api.loses_replies_to_writes = true;
  testing::internal::CaptureStderr();

  const auto first = await(patroni_a.patch("endpoints/db", "{}"));
  const auto second = await(patroni_a.patch("endpoints/db", "{}"));

  const auto log = testing::internal::GetCapturedStderr();
  EXPECT_EQ(first.status + second.status, 0);
  EXPECT_THAT(log, HasSubstr("dropped PATCH /api/v1/namespaces/ns/endpoints/db to " +
                             to_string(api.address()) + ": "));
  EXPECT_EQ(log.find("dropped"), log.rfind("dropped"));
  EXPECT_THAT(log, Not(HasSubstr("secret")));
  EXPECT_EQ(a.counters.lock_requests_dropped, 2);
  EXPECT_EQ(api.count("PATCH db"), 2);
}

TEST_F(Wired, AWriteWhoseReplyIsLostIsSettledByReadingThatPodAlone) {
  settle();
  api.loses_replies_to_writes = true;

  ASSERT_EQ(await(patroni_a.report(0)).status, 0);

  until([&] { return api.count("GET a") == 1 && !a.driver.machine().mirror.doubted_since(); });
  EXPECT_EQ(api.count("list"), 0);
  EXPECT_EQ(patroni_a.watch_end, std::nullopt);
}

TEST_F(Wired, AbsorbedPatchesKeepAConnectionOpenForTakingTheLock) {
  settle();
  Client replica(a);
  await(replica.report(50));
  until([&] { return api.count("OPTIONS *") == 1; });
  await(patroni_b.patch("endpoints/other", "{}"));  // by now the reply has come too
  api.takes_connections = false;

  EXPECT_EQ(await(replica.patch("endpoints/db", "{}")).status, 200);

  EXPECT_EQ(api.seen.back().connection, api.seen.front().connection);
  EXPECT_EQ(api.count("PATCH a"), 0);
}

TEST_F(Wired, APeerWithoutItsPodsKeyIsNotBelievedAndTheLastStatusGoesToThePod) {
  settle();
  await(patroni_a.report(50));
  const auto version = std::to_string(api.pods["a"].version);

  auto impostor = api.pods["b"];
  impostor.key = "another";
  api.put(impostor);

  until([&] { return api.pods["a"].status == status_at(50); });
  EXPECT_THAT(api.seen.back().body, HasSubstr(R"("resourceVersion":")" + version));
  EXPECT_EQ(a.not_hushed(), (machines::Obstacle{Reason::peer_unreachable, "b"}));
  await(patroni_a.report(60));
  EXPECT_EQ(api.pods["a"].status, status_at(60));
}

}  // namespace
}  // namespace hush::test
