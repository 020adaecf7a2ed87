#include "tools/churn/report.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <boost/json/value_from.hpp>
#include <fmt/core.h>

#include "base/text.hpp"
#include "tools/terminal/human.hpp"
#include "tools/terminal/table.hpp"

namespace hush::churn {
namespace {

namespace json = boost::json;
using namespace std::chrono_literals;

constexpr std::size_t kLinesPerObject = 4;

template <class T>
bool busier(const T& a, const T& b) {
  return a.writes != b.writes ? a.writes > b.writes : a.name < b.name;
}

template <class Map>
std::vector<Tally> busiest_first(const Map& histories) {
  std::vector<Tally> tallies;
  tallies.reserve(histories.size());
  for (const auto& [name, history] : histories) tallies.push_back({.name = name, .writes = history.writes});
  std::ranges::sort(tallies, busier<Tally>);
  return tallies;
}

// The `line`th of a column that lists tallies one below the other.
std::string tally_line(const std::vector<Tally>& tallies, std::size_t line, std::size_t lines,
                       std::size_t writes) {
  if (line >= tallies.size()) return "";
  if (line + 1 == lines && tallies.size() > lines) return "and more";
  const Tally& tally = tallies[line];
  return tally.writes == writes ? tally.name : fmt::format("{} ({})", tally.name, tally.writes);
}

void add_rows(std::vector<terminal::Row>& rows, const ObjectReport& object, bool with_resource,
              Detail detail) {
  const std::size_t lines = std::min(std::max(object.managers.size(), object.fields.size()),
                                     detail.every_field ? SIZE_MAX : kLinesPerObject);
  for (std::size_t line = 0; line < lines; ++line) {
    terminal::Row& row = rows.emplace_back(5);
    if (line == 0) {
      row[0].text =
          (with_resource ? object.resource + "/" : "") + object.name + (object.deleted ? " (deleted)" : "");
      row[1].text = terminal::rate(object.writes_per_minute);
      row[2] = {.text = terminal::percent(object.conflict_chance),
                .tone = object.conflict_chance >= 0.05 ? terminal::Tone::warning : terminal::Tone::plain};
    }
    row[3].text = tally_line(object.managers, line, lines, object.writes);
    row[4].text = tally_line(object.fields, line, lines, object.writes);
  }
}

std::string objects_table(const Report& report, Detail detail, const terminal::Style& style) {
  std::vector<terminal::Row> rows;
  const std::size_t shown = std::min(detail.top, report.objects.size());
  for (std::size_t i = 0; i < shown; ++i)
    add_rows(rows, report.objects[i], report.objects[i].resource != report.resource, detail);
  std::string out = terminal::table({{.title = "OBJECT"},
                                     {.title = "WRITES/MIN", .align = terminal::Align::right},
                                     {.title = "CONFLICT", .align = terminal::Align::right},
                                     {.title = "MANAGER"},
                                     {.title = "FIELD"}},
                                    rows, style);
  if (shown < report.objects.size()) {
    out += fmt::format("and {} more: see --top or -o json\n", report.objects.size() - shown);
  }
  const auto window = std::chrono::round<std::chrono::milliseconds>(report.window);
  return out + "\n" +
         style.paragraph("", fmt::format("CONFLICT is the chance that a write fails when it rests on a read "
                                         "made {} earlier.",
                                         terminal::duration(window)));
}

std::string finding_text(const Finding& finding, const terminal::Style& style) {
  const Explanation explanation = explain(finding);
  return style.paint(explanation.title,
                     explanation.expected ? terminal::Tone::good : terminal::Tone::warning) +
         "\n" + style.paragraph("  Where:  ", terminal::listing(finding.objects)) +
         style.paragraph("  What:   ", explanation.summary) +
         style.paragraph("  Remedy: ", explanation.remedy);
}

json::object tallies_json(const std::vector<Tally>& tallies) {
  json::object out;
  for (const Tally& tally : tallies) out[tally.name] = tally.writes;
  return out;
}

double rounded(double value) {
  return std::round(value * 10'000) / 10'000;
}

}  // namespace

Report make_report(const Tracker& tracker, std::string resource, Seconds now) {
  Report report{.resource = std::move(resource),
                .watched = now,
                .window = tracker.window(),
                .objects_seen = tracker.objects().size(),
                .writes = tracker.writes(),
                .gaps = tracker.gaps(),
                .objects = {},
                .findings = find_patterns(tracker),
                .totals = tracker.totals()};
  // Without a floor, a pod that was created a moment ago would top the list with its first few writes.
  const Seconds shortest = std::clamp<Seconds>(now, 1ms, 1min);
  for (const auto& [name, tracked] : tracker.objects()) {
    if (!tracked.history) continue;
    const History& history = *tracked.history;
    const Seconds life = std::max(tracked.deleted.value_or(now) - tracked.first_seen, shortest);
    report.objects.push_back({.name = name,
                              .resource = report.resource,
                              .deleted = tracked.deleted.has_value(),
                              .writes = history.writes(),
                              .position_writes = history.writes(Nature::position),
                              .writes_per_minute = static_cast<double>(history.writes()) * (1min / life),
                              .conflict_chance = std::min(history.exposed() / life, 1.0),
                              .managers = busiest_first(history.managers()),
                              .fields = busiest_first(history.fields())});
  }
  std::ranges::sort(report.objects, busier<ObjectReport>);
  return report;
}

Report combine(std::vector<Report> reports) {
  Report all{.resource = reports.at(0).resource, .window = reports.at(0).window};
  const bool mixed =
      std::ranges::any_of(reports, [&](const Report& part) { return part.resource != all.resource; });
  for (Report& part : reports) {
    if (("," + all.resource + ",").find("," + part.resource + ",") == std::string::npos)
      all.resource += "," + part.resource;
    all.watched = std::max(all.watched, part.watched);
    all.objects_seen += part.objects_seen;
    all.writes += part.writes;
    all.gaps = std::max(all.gaps, part.gaps);
    for (const auto& [name, total] : part.totals) all.totals[name] += total;
    std::ranges::move(part.objects, std::back_inserter(all.objects));
    for (Finding& finding : part.findings) {
      for (std::string& name : finding.objects) name.insert(0, mixed ? part.resource + "/" : "");
      add_finding(all.findings, finding);
    }
  }
  std::ranges::sort(all.objects, [](const ObjectReport& a, const ObjectReport& b) {
    return busier(a, b) || (!busier(b, a) && a.resource < b.resource);
  });
  return all;
}

std::string to_text(const Report& report, Detail detail, const terminal::Style& style) {
  std::string out = fmt::format("Watched {} for {}: ", printable(report.resource),
                                terminal::duration(std::chrono::round<std::chrono::seconds>(report.watched)));
  if (report.objects_seen == 0 && report.writes == 0) {
    out += "found none. Look elsewhere with -n NAMESPACE or -A.\n";
  } else if (report.writes == 0) {
    out += fmt::format("no writes to {}.\n", terminal::count(report.objects_seen, "object"));
  } else {
    out += fmt::format("{} to {} of {}.\n\n", terminal::count(report.writes, "write"), report.objects.size(),
                       terminal::count(report.objects_seen, "object"));
    out += objects_table(report, detail, style);
  }
  for (const Finding& finding : report.findings) out += "\n" + finding_text(finding, style);
  out += totals_text(report.totals, report.watched, detail.top, style);
  if (report.gaps > 0) {
    out +=
        "\n" + style.paragraph("", fmt::format("The watch had {}. Within one, the writes to an object count "
                                               "as one, so these figures may be too low.",
                                               terminal::count(report.gaps, "gap")));
  }
  return out;
}

json::value to_json(const Report& report) {
  json::array objects;
  for (const ObjectReport& object : report.objects) {
    objects.push_back(json::object{{"name", object.name},
                                   {"resource", object.resource},
                                   {"deleted", object.deleted},
                                   {"writes", object.writes},
                                   {"positionWrites", object.position_writes},
                                   {"writesPerMinute", rounded(object.writes_per_minute)},
                                   {"conflictChance", rounded(object.conflict_chance)},
                                   {"managers", tallies_json(object.managers)},
                                   {"fields", tallies_json(object.fields)}});
  }
  json::array findings;
  for (const Finding& finding : report.findings) {
    const Explanation explanation = explain(finding);
    findings.push_back(json::object{{"pattern", explanation.id},
                                    {"expected", explanation.expected},
                                    {"objects", json::value_from(finding.objects)},
                                    {"managers", json::value_from(finding.managers)},
                                    {"fields", json::value_from(finding.fields)},
                                    {"writes", finding.writes},
                                    {"summary", explanation.summary},
                                    {"remedy", explanation.remedy}});
  }
  json::object out{{"resource", report.resource},
                   {"seconds", rounded(report.watched.count())},
                   {"windowSeconds", report.window.count()},
                   {"objectsSeen", report.objects_seen},
                   {"writes", report.writes},
                   {"gaps", report.gaps},
                   {"complete", report.complete}};
  out["objects"] = std::move(objects);
  out["findings"] = std::move(findings);
  out["patroni"] = totals_json(report.totals, report.watched);
  return out;
}

}  // namespace hush::churn
