#include "tools/status/listing.hpp"

#include <set>

#include <boost/json/value_from.hpp>
#include <fmt/core.h>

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

std::string lag_text(const Row& member) {
  if (!member.lag || member.role == "primary") return "-";
  const snapshot::Lag& lag = *member.lag;
  const std::string size = terminal::bytes(lag.replay.count);
  if (lag.tolerance == Bytes()) return lag.of_receipt ? size + " (receipt)" : size;
  if (lag.replay < lag.tolerance) return "under " + terminal::bytes(lag.tolerance.count);
  const std::chrono::seconds seconds(member.report.lag_seconds.value_or(0));
  return "about " + size + (seconds > 0s ? " (" + terminal::duration(seconds) + ")" : "");
}

std::string mode_of(const snapshot::Report& report) {
  if (report.mode.empty()) return "-";
  return fmt::format("{} ({}{})", report.mode, report.mode_source,
                     report.is_switching_off() ? ", pending" : "");
}

terminal::Cell hushed(const snapshot::Report& report, bool stale) {
  if (report.hushed) return {"yes", stale ? Tone::plain : Tone::good};
  if (!report.readable && report.reason.empty()) return {"unknown: the report cannot be read", Tone::bad};
  if (report.reason == "no_report") return {"unknown: " + report.reason, Tone::warning};
  const std::string verdict = report.reason_verdict.empty() ? "" : ": " + report.reason_verdict;
  const std::string about =
      report.reason == "observe" ? "cannot reach " + report.reason_peer : report.reason_peer + verdict;
  return {"no: " + report.reason + (report.reason_peer.empty() ? "" : " (" + about + ")"),
          report.reason == "other_store" ? Tone::plain : Tone::warning};
}

std::string agent_image(const Row& member) {
  return member.pod && member.pod->agent ? member.pod->agent->image : "";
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

terminal::Row cells_of(const Row& member, Layout layout) {
  const snapshot::Report& report = member.report;
  const std::string age = report.readable ? terminal::duration(member.age) : "-";
  const bool well = member.state == "running" || member.state.empty();
  terminal::Row row{{or_dash(member.cluster)},
                    {member.name},
                    {or_dash(member.role), member.role == "primary" ? Tone::bold : Tone::plain},
                    {or_dash(member.state), well ? Tone::plain : Tone::warning},
                    {member.timeline ? std::to_string(*member.timeline) : "-"},
                    {lag_text(member)},
                    {or_dash(member.replication) + (member.synchronous ? " (sync)" : ""),
                     member.replication == "not streaming" ? Tone::bad : Tone::plain},
                    member.stale ? terminal::Cell{age + " (stale)", Tone::bad} : terminal::Cell{age},
                    {or_dash(report.agent_version)},
                    {mode_of(report)},
                    hushed(report, member.stale)};
  if (layout.with_namespace) row.insert(row.begin(), terminal::Cell{member.name_space});
  if (layout.wide) {
    const snapshot::Pod pod = member.pod.value_or(snapshot::Pod());
    const std::string ready = pod.ready ? "yes" : "no";
    row.insert(row.end(), {{pod.spare && !pod.spare->fault.empty() ? "down" : or_dash(report.spare)},
                           {member.pod ? ready : "-"},
                           {or_dash(pod.node)},
                           {or_dash(agent_image(member))}});
  }
  return row;
}

struct Summary {
  std::size_t clusters = 0;
  std::size_t members = 0;
  std::size_t hushed = 0;
  std::size_t without_agent = 0;
  std::size_t with_problems = 0;
  std::size_t leftover_reports = 0;
};

Summary summarise(const std::vector<Row>& members) {
  Summary summary;
  std::set<std::pair<std::string, std::string>> clusters;
  for (const Row& member : members) {
    if (member.is_leftover()) {
      ++summary.leftover_reports;
      continue;
    }
    clusters.emplace(member.name_space, member.cluster);
    ++summary.members;
    if (member.report.hushed && !member.stale) ++summary.hushed;
    if (member.pod && !member.pod->agent) ++summary.without_agent;
    if (member.problem) ++summary.with_problems;
  }
  summary.clusters = clusters.size();
  return summary;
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

json::object member_json(const Row& member) {
  const snapshot::Report& report = member.report;
  const auto& lag = member.lag;
  json::object item{{"namespace", member.name_space},
                    {"member", member.name},
                    {"readable", report.readable},
                    {"cluster", member.cluster},
                    {"role", member.role},
                    {"state", member.state},
                    {"replicationState", member.replication},
                    {"synchronous", member.synchronous},
                    {"timeline", or_null(member.timeline)},
                    {"lagBytes", lag ? json::value(lag->replay.count) : json::value()},
                    {"lagToleranceBytes", lag ? json::value(lag->tolerance.count) : json::value()},
                    {"lagOfReceipt", lag && lag->of_receipt},
                    {"lagSeconds", lag ? or_null(report.lag_seconds) : json::value()},
                    {"ageSeconds", report.readable ? json::value(member.age.count()) : json::value()},
                    {"stale", member.stale},
                    {"agentVersion", report.agent_version},
                    {"hushed", report.hushed},
                    {"reason", report.reason},
                    {"reasonPeer", report.reason_peer},
                    {"reasonVerdict", report.reason_verdict},
                    {"mode", report.mode},
                    {"modeSource", report.mode_source},
                    {"modePending", report.is_switching_off()},
                    {"spare", report.spare},
                    {"problem", member.problem}};
  item["ignoredSettings"] = json::value_from(report.ignored_settings);
  item["absentPeers"] = json::value_from(report.absent_peers);
  item["remarks"] = json::value_from(member.remarks);
  item["pod"] = nullptr;
  if (const auto& pod = member.pod) {
    item["pod"] = json::object{{"ready", pod->ready},
                               {"node", pod->node},
                               {"hasAgent", pod->agent.has_value()},
                               {"image", agent_image(member)}};
  }
  return item;
}

}  // namespace

std::string to_text(const std::vector<Row>& members, const std::vector<snapshot::Pod>& strays, Layout layout,
                    const terminal::Style& style) {
  std::vector<terminal::Row> rows;
  std::map<std::string, std::vector<std::string>> remarked;
  for (const Row& member : members) {
    if (layout.only_problems && !member.problem) continue;
    rows.push_back(cells_of(member, layout));
    for (const std::string& remark : member.remarks)
      remarked[remark].push_back((layout.with_namespace ? member.name_space + "/" : "") + member.name);
  }
  for (const snapshot::Pod& stray : strays) {
    if (!layout.only_problems)
      remarked[std::string(snapshot::kStrayRemark)].push_back(layout.with_namespace ? stray.qualified_name()
                                                                                    : stray.name);
  }
  std::string out = rows.empty() ? "" : terminal::table(columns_of(layout), rows, style);
  if (layout.only_rows) return out.substr(out.find('\n') + 1);
  if (!out.empty()) out += '\n';
  for (const auto& [remark, names] : remarked)
    out += style.paragraph("", terminal::listing(names, names.size()) + ": " + remark);
  return out + style.paint(summary_line(summarise(members)), Tone::bold) + '\n';
}

json::value to_json(const std::vector<Row>& members, Layout layout) {
  json::array items;
  for (const Row& member : members) {
    if (!layout.only_problems || member.problem) items.push_back(member_json(member));
  }
  const Summary summary = summarise(members);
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
