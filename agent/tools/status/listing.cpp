#include "tools/status/listing.hpp"

#include <algorithm>
#include <tuple>

#include <fmt/core.h>

#include "tools/terminal/human.hpp"
#include "tools/terminal/table.hpp"

namespace hush::status {
namespace {

namespace json = boost::json;
using terminal::Tone;

std::string or_dash(const std::string& text) {
  return text.empty() ? "-" : text;
}

std::string lag(const Member& member) {
  if (!member.lag_bytes || member.role == "primary") return "-";
  std::string size = terminal::bytes(*member.lag_bytes);
  if (member.lag_seconds.value_or(0) == 0) return size;
  return fmt::format("{} ({})", size, terminal::duration(std::chrono::seconds(*member.lag_seconds)));
}

terminal::Cell hushed(const Member& member, bool stale) {
  if (!member.readable) return {"unknown: the report cannot be read", Tone::bad};
  if (member.hushed) return {"yes", stale ? Tone::plain : Tone::good};
  const std::string peer = member.reason_peer.empty() ? "" : " (" + member.reason_peer + ")";
  return {"no: " + member.reason + peer, Tone::warning};
}

terminal::Row row_of(const Member& member, WallTime now) {
  const bool stale = member.stale(now);
  const std::string age = member.readable ? terminal::duration(member.age(now)) : "-";
  const bool well = member.state == "running" || member.state == "streaming" || !member.readable;
  return {{member.name_space},
          {or_dash(member.cluster)},
          {member.name},
          {or_dash(member.role), member.role == "primary" ? Tone::bold : Tone::plain},
          {or_dash(member.state), well ? Tone::plain : Tone::warning},
          {member.timeline ? std::to_string(*member.timeline) : "-"},
          {lag(member)},
          stale ? terminal::Cell{age + " (stale)", Tone::bad} : terminal::Cell{age},
          {or_dash(member.agent_version)},
          hushed(member, stale)};
}

template <class T>
json::value or_null(const std::optional<T>& number) {
  return number ? json::value(*number) : json::value();
}

}  // namespace

std::vector<Member> in_order(std::vector<Member> members) {
  const auto identity = [](const Member& member) { return std::tie(member.name_space, member.name); };
  std::ranges::sort(members, std::greater{}, [](const Member& member) {
    return std::tie(member.name_space, member.name, member.reported_at);
  });
  members.erase(std::ranges::unique(members, {}, identity).begin(), members.end());
  std::ranges::sort(members, {}, [](const Member& member) {
    return std::tie(member.name_space, member.cluster, member.name);
  });
  return members;
}

std::string to_text(const std::vector<Member>& members, WallTime now, bool with_namespace,
                    const terminal::Style& style) {
  std::vector<terminal::Column> columns{{"NAMESPACE"},
                                        {"CLUSTER"},
                                        {"MEMBER"},
                                        {"ROLE"},
                                        {"STATE"},
                                        {"TL", terminal::Align::right},
                                        {"LAG", terminal::Align::right},
                                        {"AGE"},
                                        {"AGENT"},
                                        {"HUSHED"}};
  std::vector<terminal::Row> rows;
  rows.reserve(members.size());
  for (const Member& member : members) rows.push_back(row_of(member, now));
  if (!with_namespace) {
    columns.erase(columns.begin());
    for (terminal::Row& row : rows) row.erase(row.begin());
  }
  return terminal::table(columns, rows, style);
}

json::value to_json(const std::vector<Member>& members, WallTime now) {
  json::array items;
  for (const Member& member : members) {
    json::object item{
        {"namespace", member.name_space}, {"member", member.name}, {"readable", member.readable}};
    if (member.readable) {
      item.insert({{"cluster", member.cluster},
                   {"role", member.role},
                   {"state", member.state},
                   {"timeline", or_null(member.timeline)},
                   {"lagBytes", or_null(member.lag_bytes)},
                   {"lagSeconds", or_null(member.lag_seconds)},
                   {"ageSeconds", member.age(now).count()},
                   {"stale", member.stale(now)},
                   {"agentVersion", member.agent_version},
                   {"hushed", member.hushed},
                   {"reason", member.reason},
                   {"reasonPeer", member.reason_peer}});
    }
    items.push_back(std::move(item));
  }
  json::object out;
  out["members"] = std::move(items);
  return out;
}

}  // namespace hush::status
