#include "tools/churn/diff.hpp"

#include <string>
#include <vector>

#include <boost/json/serialize.hpp>
#include <gmock/gmock.h>

#include "tools/churn/packed.hpp"
#include "tools/churn/write.hpp"

namespace hush::churn {
namespace {

using testing::HasSubstr;
using testing::Not;
using Names = std::vector<std::string>;

TEST(Diff, NamesTheFieldsThatChanged) {
  struct Case {
    std::string before;
    std::string after;
    Names fields;
  };
  const std::vector<Case> cases{
      {R"({"spec":{"replicas":1}})", R"({"spec":{"replicas":2}})", {"spec.replicas"}},
      {R"({"metadata":{"resourceVersion":"1","generation":1,"managedFields":[]}})",
       R"({"kind":"Pod","metadata":{"resourceVersion":"2","generation":2,"managedFields":[{}]}})",
       {}},
      {R"({"metadata":{}})", R"({"metadata":{"labels":{"a.b/role":"x"}}})", {"label a.b/role"}},
      {R"({"metadata":{"annotations":{"status":"{\"xlog_location\":1,\"role\":\"a\"}"}}})",
       R"({"metadata":{"annotations":{"status":"{\"role\":\"a\",\"xlog_location\":2}"}}})",
       {"annotation status → xlog_location"}},
      {R"({"metadata":{"annotations":{"a":"{\"x\":1}"}}})",
       R"({"metadata":{"annotations":{"a":"{ \"x\": 1 }"}}})",
       {"annotation a"}},
      {R"({"metadata":{"annotations":{"a":"{\"x\":1}"}}})",
       R"({"metadata":{"annotations":{"a":"{broken"}}})",
       {"annotation a"}},
      {R"({"template":{"annotations":{"a/b":"{\"x\":{\"y\":1}}"}}})",
       R"({"template":{"annotations":{"a/b":"{\"x\":{\"y\":2}}"}}})",
       {"template.annotations[a/b] → x.y"}},
      {R"({"c":[{"type":"A","v":1},{"type":"B","v":1}]})",
       R"({"c":[{"type":"B","v":2},{"type":"C","v":1}]})",
       {"c[type=B].v", "c[type=C]", "c[type=A]"}},
      {R"({"env":[{"name":"A"},{"name":"B"}]})", R"({"env":[{"name":"B"},{"name":"A"}]})", {"env"}},
      {R"({"l":[{"name":"A","v":1},{"name":"A","v":1}]})",
       R"({"l":[{"name":"A","v":1},{"name":"A","v":2}]})",
       {"l[1].v"}},
      {R"({"args":["a"]})", R"({"args":["a","b"]})", {"args"}},
      {R"({"a":{"b":1}})", R"({"a":[1]})", {"a"}},
      {R"({"a":{}})", R"({})", {"a"}},
  };
  for (const Case& each : cases) {
    Names fields;
    for (const Change& change : diff(parse_json(each.before), parse_json(each.after))) {
      fields.push_back(to_string(change.path));
    }
    EXPECT_EQ(fields, each.fields) << each.before << " to " << each.after;
  }
}

TEST(Packed, KeepsNoValueOfASecret) {
  auto secret = parse_json(
      R"({"metadata":{"name":"s","annotations":{"a":"{\"hunter2\":1}"}},"data":{"key":"aHVudGVyMg=="}})");
  redact(secret, true);
  const std::string kept = boost::json::serialize(Packed(secret).restore());
  EXPECT_THAT(kept, HasSubstr(R"("key":)"));
  EXPECT_THAT(kept, Not(HasSubstr("hunter2")));
  EXPECT_THAT(kept, Not(HasSubstr("aHVudGVyMg")));
}

TEST(Packed, StillTellsBulkyValuesApart) {
  boost::json::value before{{"data", {{"file", std::string(100'000, 'a')}}}};
  boost::json::value after{{"data", {{"file", std::string(99'999, 'a') + "b"}}}};
  redact(before, false);
  redact(after, false);
  EXPECT_LT(boost::json::serialize(before).size(), 100U);
  EXPECT_EQ(diff(before, after).size(), 1U);
}

// `first` owns spec.a and the element x; `second` owns spec.b and the element y.
boost::json::value shared(const std::string& spec, char second_wrote_at) {
  return parse_json(
      R"({"metadata":{"managedFields":[
    {"manager":"first","operation":"Update","time":"5","fieldsV1":{"f:spec":{".":{},"f:a":{},"f:l":{"k:{\"name\":\"x\"}":{"f:v":{}}}}}},
    {"manager":"second","operation":"Apply","time":")" +
      std::string(1, second_wrote_at) +
      R"(","fieldsV1":{"f:spec":{"f:b":{},"f:l":{"k:{\"name\":\"y\"}":{"f:v":{}}}}}}]},"spec":)" + spec +
      "}");
}

TEST(Writer, IsTheManagerWhoseTimeWasRenewed) {
  const Writer writer = describe_write(shared(R"({"a":1,"c":1})", '1'), shared(R"({"a":1})", '6')).writer;
  EXPECT_EQ(writer.manager, "second");
  EXPECT_TRUE(writer.applied);
}

TEST(Writer, WithinOneSecondIsTheOwnerOfWhatChanged) {
  const auto writer = [](const std::string& before, const std::string& after) {
    return describe_write(shared(before, '5'), shared(after, '5')).writer.manager;
  };
  EXPECT_EQ(writer(R"({"a":1,"b":1})", R"({"a":2,"b":1})"), "first");
  EXPECT_EQ(writer(R"({"a":1,"b":{"whole":1}})", R"({"a":1,"b":{"whole":2}})"), "second");
  EXPECT_EQ(writer(R"({"l":[{"name":"y","v":1}]})", R"({"l":[{"name":"y","v":2}]})"), "second");
  EXPECT_EQ(writer(R"({"a":1,"c":1})", R"({"a":1})"), kUnknownManager);
}

TEST(Nature, APositionIsOnlyWhatTheAgentWouldAbsorb) {
  const auto pod = [](const std::string& keys) {
    return boost::json::value{
        {"metadata", {{"annotations", {{"status", R"({"api_url":"u",)" + keys + "}"}}}}}};
  };
  const auto nature = [&](const std::string& after) {
    return describe_write(pod(R"("role":"replica","xlog_location":5,"replay_lsn":5)"), pod(after)).nature;
  };
  EXPECT_EQ(nature(R"("role":"replica","xlog_location":6,"replay_lsn":5)"), Nature::position);
  EXPECT_EQ(nature(R"("role":"replica","xlog_location":6,"replay_lsn":4)"), Nature::member_status);
  EXPECT_EQ(nature(R"("role":"primary","xlog_location":6,"replay_lsn":6)"), Nature::member_status);
  EXPECT_EQ(nature(R"("role":"replica","xlog_location":6)"), Nature::member_status);
}

TEST(Nature, ARenewalIsNotATakeover) {
  const auto lease = [](const std::string& holder, const std::string& time) {
    return boost::json::value{{"spec", {{"holderIdentity", holder}, {"renewTime", time}}}};
  };
  EXPECT_EQ(describe_write(lease("a", "1"), lease("a", "2")).nature, Nature::renewal);
  EXPECT_EQ(describe_write(lease("a", "1"), lease("b", "2")).nature, Nature::other);
}

TEST(Report, IsKnownByItsNameAndLabelWithoutManagedFields) {
  const auto nature = [](const std::string& manager) {
    const auto report = [&](const std::string& status) {
      return parse_json(R"({"metadata":{"name":"db-0-hush","labels":{"app.kubernetes.io/managed-by":")" +
                        manager + R"("}},"data":{"status":")" + status + "\"}}");
    };
    return describe_write(report("1"), report("2")).nature;
  };
  EXPECT_EQ(nature("patroni-hush"), Nature::report);
  EXPECT_EQ(nature("helm"), Nature::other);
}

}  // namespace
}  // namespace hush::churn
