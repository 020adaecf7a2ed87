#include "tools/rollout/summary.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "tools/rollout/steps.hpp"
#include "tools/terminal/human.hpp"
#include "tools/terminal/table.hpp"

namespace hush::rollout {
namespace {

namespace json = boost::json;
using terminal::Tone;

struct Wording {
  State state;
  std::string_view id;
  std::string_view words;
  Tone tone;
};

// In the order of the enumerators.
constexpr std::array<Wording, 9> kStates{
    {{State::up_to_date, "up_to_date", "up to date", Tone::good},
     {State::not_opted_in, "not_opted_in", "not opted in", Tone::plain},
     {State::planned, "planned", "to change", Tone::plain},
     {State::done, "done", "done", Tone::good},
     {State::skipped, "skipped", "skipped", Tone::warning},
     {State::failed, "failed", "failed", Tone::bad},
     {State::interrupted, "interrupted", "interrupted", Tone::warning},
     {State::not_started, "not_started", "not started", Tone::warning},
     {State::left_for_later, "left_for_later", "left for later", Tone::plain}}};
constexpr std::array<std::string_view, 4> kActions{"upgrade", "replace", "switchover", "settings"};

const Wording& wording(State state) {
  return kStates.at(static_cast<std::size_t>(state));
}

std::size_t count(const std::vector<Step>& steps, Action action) {
  return static_cast<std::size_t>(std::ranges::count(steps, action, &Step::action));
}

bool is_quiet(const Entry& entry) {
  return entry.state == State::up_to_date || entry.state == State::not_opted_in;
}

// "5 clusters: 3 up to date, 2 to change."
std::string tally(const Summary& summary) {
  std::vector<std::string> parts;
  for (const Wording& each : kStates) {
    if (const std::size_t number = summary.count(each.state))
      parts.push_back(fmt::format("{} {}", number, each.words));
  }
  return fmt::format("{}{}{}.\n", terminal::count(summary.clusters.size(), "cluster"),
                     parts.empty() ? "" : ": ", fmt::join(parts, ", "));
}

json::array steps_json(const std::vector<Step>& steps) {
  json::array list;
  for (const Step& step : steps) {
    json::object item{{"action", kActions.at(static_cast<std::size_t>(step.action))},
                      {"member", step.member}};
    if (step.action == Action::replace) item["reason"] = reason_text(step);
    if (step.action == Action::settings) item["reason"] = step.difference;
    if (step.action == Action::upgrade) item.insert({{"container", step.container}, {"image", step.image}});
    if (!step.notes.empty()) item["note"] = fmt::format("{}", fmt::join(step.notes, "; "));
    list.push_back(std::move(item));
  }
  return list;
}

// Empty if there is nothing to say.
std::string entry_text(const Entry& entry, const terminal::Style& style) {
  const Plan& plan = entry.plan;
  std::string text;
  for (const auto* steps : {&plan.settings, &plan.steps}) {
    for (const Step& step : *steps) {
      text += style.paragraph("  ", describe(step));
      for (const std::string& note : step.notes) text += style.paragraph("    ", note);
    }
  }
  for (const Step& step : plan.later) text += style.paragraph("  left for later: ", describe(step));
  for (const Cost& cost : plan.costs)
    text += style.paragraph(fmt::format("  {} {}: ", cost.accepted ? "accepted" : "cost", name_of(cost.kind)),
                            cost.text);
  if (plan.obstacle) return text + style.paragraph("  skip: ", plan.obstacle->text);
  if (entry.reason.empty()) return text;
  return style.paragraph(plan.waits_for.empty() ? "  skip: " : "  wait: ", entry.reason) + text;
}

}  // namespace

std::vector<Step> Entry::planned() const {
  std::vector<Step> steps = plan.settings;
  if (!plan.obstacle) steps.insert(steps.end(), plan.steps.begin(), plan.steps.end());
  return steps;
}

bool Entry::has_work() const {
  return state == State::planned || (state == State::skipped && !plan.settings.empty());
}

std::size_t Summary::count(State state) const {
  return static_cast<std::size_t>(std::ranges::count(clusters, state, &Entry::state));
}

bool Summary::has_work() const {
  return leftovers > 0 || std::ranges::any_of(clusters, &Entry::has_work);
}

Entry make_entry(Identity identity, const Plan& plan) {
  Entry entry{std::move(identity), State::planned, plan.obstacle ? why_skipped(plan) : plan.waits_for, plan};
  if (!plan.opted_in) {
    entry.state = State::not_opted_in;
  } else if (plan.obstacle) {
    entry.state = State::skipped;
  } else if (entry.planned().empty() && plan.waits_for.empty()) {
    entry.state = plan.later.empty() ? State::up_to_date : State::left_for_later;
  }
  return entry;
}

std::string plan_text(const Summary& summary, const terminal::Style& style) {
  std::string text;
  std::vector<Step> all;
  bool switches_over = false;
  for (const Entry& entry : summary.clusters) {
    const std::string lines = entry_text(entry, style);
    if (lines.empty()) continue;
    text += style.paint(entry.identity.qualified_name(), Tone::bold) +
            (entry.state == State::not_opted_in ? ", if it were opted in\n" : "\n") + lines + '\n';
    std::ranges::move(entry.planned(), std::back_inserter(all));
    switches_over = switches_over || count(entry.plan.steps, Action::switch_over) > 0;
  }
  text += tally(summary);
  if (!all.empty()) {
    text += fmt::format("{} to replace, {}, {} to upgrade in place, new settings for {}.\n",
                        terminal::count(count(all, Action::replace), "pod"),
                        terminal::count(count(all, Action::switch_over), "switchover"),
                        terminal::count(count(all, Action::upgrade), "container"),
                        terminal::count(count(all, Action::settings), "pod"));
  }
  if (switches_over) text += "A switchover ends all sessions, and empties unlogged tables.\n";
  if (summary.leftovers > 0) text += terminal::count(summary.leftovers, "leftover Lease") + " to delete.\n";
  if (summary.count(State::not_opted_in) > 0)
    text += "To opt in: `kubectl label namespace NAME patroni-hush/inject=true`\n";
  return text;
}

std::string outcome_text(const Summary& summary, const terminal::Style& style) {
  std::vector<terminal::Row> rows;
  std::string reasons;
  for (const Entry& entry : summary.clusters) {
    if (is_quiet(entry)) continue;
    const auto number = [&](Action action) {
      return terminal::Cell{std::to_string(count(entry.taken, action))};
    };
    rows.push_back({{entry.identity.qualified_name()},
                    {std::string(wording(entry.state).words), wording(entry.state).tone},
                    number(Action::replace),
                    number(Action::switch_over),
                    number(Action::upgrade),
                    number(Action::settings),
                    {std::to_string(entry.plan.later.size())}});
    if (!entry.reason.empty())
      reasons += style.paragraph("", entry.identity.qualified_name() + ": " + entry.reason);
  }
  constexpr auto kRight = terminal::Align::right;
  const std::vector<terminal::Column> columns = {
      {"CLUSTER"},          {"RESULT"},           {"REPLACED", kRight}, {"SWITCHOVERS", kRight},
      {"UPGRADED", kRight}, {"SETTINGS", kRight}, {"LEFT", kRight}};
  std::string text = rows.empty() ? "" : terminal::table(columns, rows, style) + '\n';
  if (!reasons.empty()) text += reasons + '\n';
  text += tally(summary);
  if (summary.leftovers_deleted > 0)
    text += "Deleted " + terminal::count(summary.leftovers_deleted, "leftover Lease") + ".\n";
  if (exit_code(summary) != 0 || summary.count(State::not_started) > 0)
    text += "Run the same command again to go on.\n";
  return text;
}

json::value to_json(const Summary& summary) {
  json::array clusters;
  for (const Entry& entry : summary.clusters) {
    json::array costs;
    for (const Cost& cost : entry.plan.costs)
      costs.push_back({{"name", name_of(cost.kind)}, {"text", cost.text}, {"accepted", cost.accepted}});
    clusters.push_back({{"namespace", entry.identity.name_space},
                        {"cluster", entry.identity.name},
                        {"result", wording(entry.state).id},
                        {"reason", entry.reason},
                        {"planned", steps_json(entry.planned())},
                        {"costs", costs},
                        {"left_for_later", steps_json(entry.plan.later)},
                        {"taken", steps_json(entry.taken)}});
  }
  json::object counts;
  for (const Wording& each : kStates) counts[each.id] = summary.count(each.state);
  return {{"clusters", clusters},
          {"counts", counts},
          {"leftovers", {{"found", summary.leftovers}, {"deleted", summary.leftovers_deleted}}}};
}

int exit_code(const Summary& summary) {
  if (summary.count(State::interrupted) > 0) return 130;
  return summary.count(State::skipped) + summary.count(State::failed) > 0 ? 1 : 0;
}

}  // namespace hush::rollout
