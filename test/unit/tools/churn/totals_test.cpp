#include "tools/churn/totals.hpp"

#include <string>

#include <boost/json/serialize.hpp>
#include <gmock/gmock.h>

#include "base/json_edit.hpp"
#include "tools/churn/report.hpp"

namespace hush::churn {
namespace {

using namespace std::chrono_literals;
using testing::ContainsRegex;
using testing::HasSubstr;

class Sums : public testing::Test {
 protected:
  // Returns the object's size.
  std::size_t write(const std::string& name, const json::object& labels, const json::object& annotations,
                    const std::string& address = "") {
    const json::value object{{"metadata",
                              {{"namespace", "db"},
                               {"name", name},
                               {"resourceVersion", std::to_string(++version_)},
                               {"labels", labels},
                               {"annotations", annotations}}},
                             {"endpoints", address}};
    tracker_.observe(object, 0s);
    return json::serialize(object).size();
  }

  std::size_t renew(const std::string& name, const json::object& labels, const std::string& address = "") {
    return write(name, labels, {{"acquireTime", "0"}, {"renewTime", std::to_string(version_)}}, address);
  }

  Report report() const { return make_report(tracker_, "things", 1h); }

  const json::object slice_{
      {"endpointslice.kubernetes.io/managed-by", "endpointslicemirroring-controller.k8s.io"},
      {"kubernetes.io/service-name", "main"}};
  Tracker tracker_{1s, false};
  int version_ = 100;
};

TEST_F(Sums, AMirroredRenewalIsRemovableAndTheLockAndASwitchoverAreNot) {
  renew("main", {});
  renew("main-x", slice_);
  const std::size_t lock = renew("main", {});
  const std::size_t copy = renew("main-x", slice_);
  const std::size_t moved = renew("main-x", slice_, "10.0.0.2");

  const auto findings = report().findings;
  ASSERT_EQ(findings.size(), 2);
  EXPECT_EQ(explain(findings[0]).id, "patroni-endpoint-slice");
  EXPECT_EQ(findings[0].writes, 1);
  EXPECT_EQ(explain(findings[1]).id, "renewal");

  const json::value sum = to_json(report()).at_pointer("/patroni/clusters/0");
  EXPECT_EQ(sum, (json::value{{"name", "db/main"},
                              {"writes", 3},
                              {"writesPerDay", 72},
                              {"removableWritesPerDay", 24},
                              {"bytesPerDay", 24 * (lock + copy + moved)},
                              {"removableBytesPerDay", 24 * copy}}));
}

TEST_F(Sums, AllCountsTheClustersBeyondTheTopAndNoOtherObject) {
  for (int i = 1; i <= 3; ++i) {
    const std::string status =
        R"({"api_url":"x","role":"primary","xlog_location":)" + std::to_string(i) + "}";
    write("pg-0", {{"cluster-name", "pay"}}, {{"status", status}});
    write("web", {{"cluster-name", "pay"}}, {{"seen", std::to_string(i)}});
    if (i > 1) renew("shop-leader", {});
  }
  const std::string text = to_text(combine({report()}), {.top = 1}, {});
  EXPECT_THAT(text, ContainsRegex("db/pay +48 +100% .*\nall \\(2 clusters\\) +72 +67% "));
  EXPECT_THAT(to_text(report(), {}, {}), HasSubstr("db/shop "));
}

}  // namespace
}  // namespace hush::churn
