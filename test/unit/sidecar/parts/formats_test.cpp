#include <boost/json/parse.hpp>
#include <gmock/gmock.h>

#include "base/json.hpp"
#include "base/version.hpp"
#include "sidecar/gate/upstream.hpp"
#include "sidecar/machines/advert.hpp"
#include "sidecar/peers/frames.hpp"
#include "sidecar/probe/patroni.hpp"
#include "sidecar/probe/postgres.hpp"
#include "sidecar/publish/object.hpp"
#include "support/pods.hpp"

namespace hush {
namespace {

using boost::json::parse;
using testing::HasSubstr;

TEST(PatroniAnswers, APrimaryBeforeVersionFour) {
  const auto state = probe::parse_patroni_state(
      R"({"state":"running","role":"master","xlog":{"location":5},"timeline":2,"patroni":{"scope":"db"}})");
  EXPECT_EQ(state->sample, (reporting::Sample{"primary", "running", 2, Lsn{5}}));
  EXPECT_EQ(state->scope, "db");
  EXPECT_TRUE(state->sees_cluster);
}

TEST(PatroniAnswers, AMemberThatIsDownOrHasNoTimelineYet) {
  const auto state = probe::parse_patroni_state(
      R"({"state":"stopped","role":"replica","timeline":null,"cluster_unlocked":true})");
  EXPECT_EQ(state->sample, (reporting::Sample{"replica", "stopped"}));
  EXPECT_FALSE(state->sees_cluster);
  EXPECT_FALSE(probe::parse_patroni_state("<html>"));
}

TEST(PatroniAnswers, SettingsAsYamlLeavesThem) {
  const auto config = probe::parse_patroni_config(
      R"({"loop_wait":"2","ttl":45,"retry_timeout":-1,"hush":{"heartbeat":60,"lag_threshold":1024,"pod_refresh":false,"mode":null}})");
  EXPECT_EQ(config->timing, (model::Timing{2s, 10s, 45s}));
  EXPECT_EQ(config->hush,
            (model::Labels{{"heartbeat", "60s"}, {"lag_threshold", "1024"}, {"pod_refresh", "false"}}));
}

TEST(Dsn, AnErrorDoesNotRepeatThePassword) {
  EXPECT_EQ(*probe::parse_dsn("postgresql://me@db/x"),
            (probe::Dsn{{"user", "me"}, {"host", "db"}, {"dbname", "x"}}));
  for (const auto* text :
       {"password=open sesame", "postgresql://me:sesame@[db", "host=a,b password=sesame"}) {
    EXPECT_THAT(probe::parse_dsn(text).error().message, testing::Not(HasSubstr("sesame")));
  }
}

TEST(ApiServers, AreTheHttpsAddresses) {
  EXPECT_THAT(gate::parse_api_servers(
                  R"({"subsets":[{"addresses":[{"ip":"192.0.2.1"},{"ip":"2001:db8::1"},{"ip":"name"}],
                                          "ports":[{"name":"other","port":1},{"name":"https","port":6443}]}]})"),
              testing::ElementsAre(net::Address{"192.0.2.1", 6443}, net::Address{"2001:db8::1", 6443}));
}

TEST(Advert, IsWrittenOnceWithPatronisSelectorAndOutlastsTheStateDir) {
  auto pod = test::pod({});
  const machines::Advert advert{9548, "key"};
  const model::Labels selector{{"cluster-name", "db"}};
  EXPECT_EQ(advert_patch(pod, advert, std::nullopt), std::nullopt);

  const auto patch = parse(advert_patch(pod, advert, selector).value());
  pod.hush_annotations["peer"] = JsonView(patch).annotation("patroni-hush/peer").str();
  EXPECT_EQ(machines::advert_of(pod), advert);
  EXPECT_EQ(machines::advertised_selector(pod), selector);
  EXPECT_EQ(advert_patch(pod, advert, model::Labels()), std::nullopt) << "that may be a patronictl's";

  pod.labels.clear();
  EXPECT_EQ(machines::advertised_selector(pod), std::nullopt);
  EXPECT_EQ(advert_patch(pod, advert, selector), std::nullopt);
}

TEST(Frames, ComeOutWholeAndBounded) {
  auto buffer = peers::to_frame("one") + peers::to_frame("two").substr(0, 6);
  EXPECT_EQ(*peers::take_frame(buffer), "one");
  EXPECT_EQ(*peers::take_frame(buffer), std::nullopt);
  buffer += "o";
  EXPECT_EQ(*peers::take_frame(buffer), "two");
  buffer = "GET / HTTP/1.1";
  EXPECT_FALSE(peers::take_frame(buffer));
}

class Published : public testing::Test {
 protected:
  reporting::MemberReport report{"db",
                                 {"replica", "running", 3, std::nullopt, Lsn{1ULL << 40}, Lsn{100}},
                                 reporting::Lag{{0}, 2500ms},
                                 machines::Obstacle{machines::Reason::peer_no_agent, "db-2"}};
  publish::Owner owner{"ns", "db-0", "uid"};
  publish::WallTime now{1'800'000'000s};
};

// Released agents have stored this. Fields may be added. Any other change needs a new format version and a
// migration.
TEST_F(Published, FormatVersionOne) {
  auto expected = parse(
      R"({"formatVersion":1,"cluster":"db","member":"db-0","role":"replica","state":"running","timeline":3,
      "receiveLsn":"1099511627776","replayLsn":"100","lagBytes":"0","lagSeconds":2,"hushed":false,"reason":"peer_no_agent",
      "reasonPeer":"db-2","reportedAt":"2027-01-15T08:00:00Z","heartbeatSeconds":120,
      "reasonVerdict":"","mode":"hush","modeSource":"flag","ignoredSettings":[],"spare":"none","absentPeers":[],
      "lagThresholdBytes":"1024","postgresRefusal":"no such role","landlockAbi":0})");
  report.condition.lag_threshold = {1024};
  report.condition.postgres_refusal = "no such role";
  expected.as_object()["agentVersion"] = hush::version();
  EXPECT_EQ(parse(publish::status_json(report, owner, 2min, now)), expected);
}

TEST_F(Published, BothStoresHoldTheSameStatusAndCannotConflict) {
  report.cluster = "\"}\n";
  const auto lease = publish::make_write(publish::Store::lease, report, owner, 2min, now);
  const auto map = publish::make_write(publish::Store::configmap, report, owner, 2min, now);
  EXPECT_EQ(lease.path, "/apis/coordination.k8s.io/v1/namespaces/ns/leases/db-0-hush");
  const auto status = parse(map.apply).at_pointer("/data/status");
  EXPECT_EQ(parse(lease.apply).at_pointer("/metadata/annotations/patroni-hush~1status"), status);
  EXPECT_EQ(parse(status.as_string()).at("cluster").as_string(), report.cluster);
  EXPECT_THAT(lease.apply + map.apply, testing::Not(HasSubstr("resourceVersion")));
  for (const auto& write : {lease, map}) {
    auto expected = parse(write.apply);
    expected.at("metadata").as_object()["managedFields"] = parse("[{}]");
    EXPECT_EQ(parse(write.merge), expected);
  }
}

}  // namespace
}  // namespace hush
