#include "tools/status/listing.hpp"

#include <map>

#include <boost/json/value_from.hpp>
#include <fmt/core.h>

#include "tools/status/health.hpp"
#include "tools/status/roster.hpp"
#include "tools/terminal/human.hpp"
#include "tools/terminal/table.hpp"

namespace hush::status {
namespace {

namespace json = boost::json;
using terminal::Align;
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

std::string replication_of(const Member& member) {
  return member.pod && member.state == "running" ? member.pod->replication : "";
}

std::string mode_of(const Member& member) {
  if (member.mode.empty()) return "-";
  return fmt::format("{} ({}{})", member.mode, member.mode_source,
                     member.is_switching_off() ? ", pending" : "");
}

terminal::Cell hushed(const Member& member, bool stale) {
  if (member.hushed) return {"yes", stale ? Tone::plain : Tone::good};
  if (!member.readable && member.reason.empty()) return {"unknown: the report cannot be read", Tone::bad};
  if (member.reason == kNoReport) return {"unknown: " + member.reason, Tone::warning};
  const std::string verdict = member.reason_verdict.empty() ? "" : ": " + member.reason_verdict;
  const std::string about =
      member.reason == "observe" ? "cannot reach " + member.reason_peer : member.reason_peer + verdict;
  return {"no: " + member.reason + (member.reason_peer.empty() ? "" : " (" + about + ")"),
          member.reason == "other_store" ? Tone::plain : Tone::warning};
}

std::vector<terminal::Column> columns_of(Layout layout) {
  std::vector<terminal::Column> columns{{"CLUSTER"},
                                        {"MEMBER"},
                                        {"ROLE"},
                                        {"STATE"},
                                        {"TL", Align::right},
                                        {"LAG", Align::right},
                                        {"REPLICATION"},
                                        {"AGE"},
                                        {"AGENT"},
                                        {"MODE"},
                                        {"HUSHED"}};
  if (layout.with_namespace) columns.insert(columns.begin(), terminal::Column{"NAMESPACE"});
  if (layout.wide) columns.insert(columns.end(), {{"SPARE"}, {"READY"}, {"NODE"}, {"IMAGE"}});
  return columns;
}

terminal::Row row_of(const Member& member, WallTime now, Layout layout) {
  const bool stale = member.stale(now);
  const std::string age = member.readable ? terminal::duration(member.age(now)) : "-";
  const bool well = member.state == "running" || member.state == "streaming" || member.state.empty();
  terminal::Row row{{or_dash(member.cluster)},
                    {member.name},
                    {or_dash(member.role), member.role == "primary" ? Tone::bold : Tone::plain},
                    {or_dash(member.state), well ? Tone::plain : Tone::warning},
                    {member.timeline ? std::to_string(*member.timeline) : "-"},
                    {lag(member)},
                    {or_dash(replication_of(member)),
                     member.pod && !replication_fault(*member.pod).empty() ? Tone::bad : Tone::plain},
                    stale ? terminal::Cell{age + " (stale)", Tone::bad} : terminal::Cell{age},
                    {or_dash(member.agent_version)},
                    {mode_of(member)},
                    hushed(member, stale)};
  if (layout.with_namespace) row.insert(row.begin(), terminal::Cell{member.name_space});
  if (layout.wide) {
    const PodSummary pod = member.pod.value_or(PodSummary());
    const std::string ready = pod.ready ? "yes" : "no";
    row.insert(row.end(), {{pod.spare_down ? "down" : or_dash(member.spare)},
                           {member.pod ? ready : "-"},
                           {or_dash(pod.node)},
                           {or_dash(pod.image)}});
  }
  return row;
}

std::string summary_line(const Summary& summary) {
  std::string line =
      fmt::format("{} in {}: {} hushed, {} without an agent, {} with problems.",
                  terminal::count(summary.members, "member"), terminal::count(summary.clusters, "cluster"),
                  summary.hushed, summary.without_agent, summary.with_problems);
  if (summary.leftover_reports > 0)
    line += " " + terminal::count(summary.leftover_reports, "report") + " left behind.";
  return line;
}

template <class T>
json::value or_null(const std::optional<T>& number) {
  return number ? json::value(*number) : json::value();
}

json::object member_json(const Member& member, WallTime now) {
  json::object item{{"namespace", member.name_space},
                    {"member", member.name},
                    {"readable", member.readable},
                    {"cluster", member.cluster},
                    {"role", member.role},
                    {"state", member.state},
                    {"replicationState", replication_of(member)},
                    {"timeline", or_null(member.timeline)},
                    {"lagBytes", or_null(member.lag_bytes)},
                    {"lagSeconds", or_null(member.lag_seconds)},
                    {"ageSeconds", member.readable ? json::value(member.age(now).count()) : json::value()},
                    {"stale", member.stale(now)},
                    {"agentVersion", member.agent_version},
                    {"hushed", member.hushed},
                    {"reason", member.reason},
                    {"reasonPeer", member.reason_peer},
                    {"reasonVerdict", member.reason_verdict},
                    {"mode", member.mode},
                    {"modeSource", member.mode_source},
                    {"modePending", member.is_switching_off()},
                    {"spare", member.spare},
                    {"problem", has_problem(member, now)}};
  item["ignoredSettings"] = json::value_from(member.ignored_settings);
  item["absentPeers"] = json::value_from(member.absent_peers);
  item["remarks"] = json::value_from(remarks(member, now));
  item["pod"] = nullptr;
  if (const auto& pod = member.pod) {
    item["pod"] = json::object{
        {"ready", pod->ready}, {"node", pod->node}, {"hasAgent", pod->has_agent}, {"image", pod->image}};
  }
  return item;
}

}  // namespace

std::string to_text(const std::vector<Member>& members, WallTime now, Layout layout,
                    const terminal::Style& style) {
  std::vector<terminal::Row> rows;
  std::map<std::string, std::vector<std::string>> remarked;
  for (const Member& member : members) {
    if (layout.only_problems && !has_problem(member, now)) continue;
    rows.push_back(row_of(member, now, layout));
    for (const std::string& remark : remarks(member, now))
      remarked[remark].push_back(layout.with_namespace ? member.qualified_name() : member.name);
  }
  std::string out = rows.empty() ? "" : terminal::table(columns_of(layout), rows, style);
  if (layout.only_rows) return out.substr(out.find('\n') + 1);
  if (!out.empty()) out += '\n';
  for (const auto& [remark, names] : remarked)
    out += style.paragraph("", terminal::listing(names, names.size()) + ": " + remark);
  return out + style.paint(summary_line(summarise(members, now)), Tone::bold) + '\n';
}

json::value to_json(const std::vector<Member>& members, WallTime now, Layout layout) {
  json::array items;
  for (const Member& member : members) {
    if (!layout.only_problems || has_problem(member, now)) items.push_back(member_json(member, now));
  }
  const Summary summary = summarise(members, now);
  json::object out;
  out["members"] = std::move(items);
  out["summary"] = json::object{{"clusters", summary.clusters},
                                {"members", summary.members},
                                {"hushed", summary.hushed},
                                {"withoutAgent", summary.without_agent},
                                {"withProblems", summary.with_problems},
                                {"leftoverReports", summary.leftover_reports}};
  return out;
}

}  // namespace hush::status
