#include "tools/churn/totals.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "tools/snapshot/objects.hpp"
#include "tools/snapshot/patroni.hpp"
#include "tools/snapshot/report.hpp"
#include "tools/terminal/human.hpp"
#include "tools/terminal/table.hpp"

namespace hush::churn {
namespace {

using namespace std::chrono_literals;

std::uint64_t per_day(std::uint64_t amount, Seconds watched) {
  return static_cast<std::uint64_t>(
      std::round(static_cast<double>(amount) * (24h / std::max<Seconds>(watched, 1ms))));
}

double share_of(std::uint64_t part, std::uint64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

Total sum_of(const Totals& totals) {
  Total all;
  for (const auto& [name, total] : totals) all += total;
  return all;
}

terminal::Row total_row(const std::string& name, const Total& total, Seconds watched) {
  return {{name},
          {std::to_string(per_day(total.writes, watched))},
          {terminal::percent(share_of(total.removable_writes, total.writes))},
          {terminal::bytes(per_day(total.bytes, watched))},
          {terminal::percent(share_of(total.removable_bytes, total.bytes))}};
}

boost::json::object total_json(const Total& total, Seconds watched) {
  return {{"writes", total.writes},
          {"writesPerDay", per_day(total.writes, watched)},
          {"removableWritesPerDay", per_day(total.removable_writes, watched)},
          {"bytesPerDay", per_day(total.bytes, watched)},
          {"removableBytesPerDay", per_day(total.removable_bytes, watched)}};
}

// For where Patroni's scope is in a label that we do not know.
std::string likely_scope(JsonView object) {
  if (snapshot::is_mirrored_slice(object)) return object.label("kubernetes.io/service-name").str();
  const JsonView owner = object["metadata"]["ownerReferences"].find("kind", "StatefulSet");
  if (owner.exists()) return owner["name"].str();
  constexpr std::string_view kLockSuffix = "-leader";
  const std::string name = object.name();
  return name.ends_with(kLockSuffix) ? name.substr(0, name.size() - kLockSuffix.size()) : name;
}

}  // namespace

void Total::count(Nature nature, std::size_t size) {
  const bool removable = nature == Nature::position || nature == Nature::mirrored_lock;
  *this += {1, size, removable ? 1U : 0U, removable ? size : 0};
}

Total& Total::operator+=(const Total& other) {
  writes += other.writes;
  bytes += other.bytes;
  removable_writes += other.removable_writes;
  removable_bytes += other.removable_bytes;
  return *this;
}

std::string patroni_cluster_of(JsonView object) {
  std::string scope;
  if (snapshot::noted_status(object) || holds_lock(object)) {
    scope = snapshot::scope_of(object);
    if (scope.empty()) scope = likely_scope(object);
  } else if (const auto report = snapshot::parse_report(object)) {
    scope = report->cluster;
  }
  return scope.empty() ? "" : object.namespace_name() + "/" + scope;
}

std::string totals_text(const Totals& totals, Seconds watched, std::size_t top,
                        const terminal::Style& style) {
  const Total all = sum_of(totals);
  if (all.writes == 0) return "";
  std::vector<std::pair<std::string, Total>> busiest(totals.begin(), totals.end());
  std::ranges::sort(busiest, [](const auto& a, const auto& b) {
    return std::tie(b.second.writes, a.first) < std::tie(a.second.writes, b.first);
  });
  busiest.resize(std::min(top, busiest.size()));
  std::vector<terminal::Row> rows;
  rows.reserve(busiest.size() + 1);
  for (const auto& [name, total] : busiest) rows.push_back(total_row(name, total, watched));
  rows.push_back(total_row("all (" + terminal::count(totals.size(), "cluster") + ")", all, watched));
  constexpr auto kRight = terminal::Align::right;
  return "\n" +
         terminal::table({{"PATRONI CLUSTER"},
                          {"WRITES/DAY", kRight},
                          {"REMOVABLE", kRight},
                          {"BYTES/DAY", kRight},
                          {"REMOVABLE", kRight}},
                         rows, style) +
         "\n" +
         style.paragraph(
             "",
             "These are the watched resources at the rate seen. `patroni-hush churn "
             "pods,endpoints,endpointslices,configmaps,leases` counts all of a cluster's. REMOVABLE "
             "is what patroni-hush would remove. By default each agent adds about 720 small "
             "writes a day.");
}

boost::json::value totals_json(const Totals& totals, Seconds watched) {
  boost::json::array clusters;
  for (const auto& [name, total] : totals) {
    boost::json::object item = total_json(total, watched);
    item["name"] = name;
    clusters.push_back(std::move(item));
  }
  boost::json::object all = total_json(sum_of(totals), watched);
  all["clusters"] = std::move(clusters);
  return all;
}

}  // namespace hush::churn
