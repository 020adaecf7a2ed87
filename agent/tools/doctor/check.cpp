#include "tools/doctor/check.hpp"

#include <algorithm>
#include <array>

#include <boost/algorithm/string/replace.hpp>
#include <fmt/core.h>

#include "base/documents/documents.hpp"
#include "tools/terminal/human.hpp"

namespace hush::doctor {
namespace {

namespace json = boost::json;
using terminal::Tone;

struct Marking {
  std::string_view name;
  std::string_view mark;
  Tone tone;
};

const Marking& marking_of(Verdict verdict) {
  static constexpr std::array<Marking, 4> kMarkings{{{"ok", "note", Tone::good},
                                                     {"warning", "warn", Tone::warning},
                                                     {"unknown", "?   ", Tone::warning},
                                                     {"failure", "FAIL", Tone::bad}}};
  return kMarkings.at(static_cast<std::size_t>(verdict));
}

// The fix without the name of its subject.
std::string pattern_of(const Issue& issue) {
  const std::string name = issue.subject.substr(issue.subject.find('/') + 1);
  return name.empty() ? issue.fix : boost::replace_all_copy(issue.fix, " " + name, "");
}

// A fleet with one fault has it many times over, so equal problems share a line, and equal fixes too. A fix
// that differs only in the pod's name is given for the first pod.
std::string issues_text(const Check& check, const terminal::Style& style) {
  Issues issues = check.issues;
  std::string out;
  while (!issues.empty()) {
    const Issue first = issues.front();
    std::vector<std::string> subjects;
    std::erase_if(issues, [&](const Issue& issue) {
      const bool same = issue.verdict == first.verdict && issue.problem == first.problem &&
                        pattern_of(issue) == pattern_of(first) && issue.manifests == first.manifests;
      if (same && !issue.subject.empty() && std::ranges::find(subjects, issue.subject) == subjects.end())
        subjects.push_back(issue.subject);
      return same;
    });
    if (subjects.empty() && first.verdict == Verdict::unknown) subjects = {check.id};
    const Marking& marking = marking_of(first.verdict);
    const std::string text = (subjects.empty() ? "" : terminal::listing(subjects, 6) + ": ") + first.problem;
    out +=
        style.paint(marking.mark, marking.tone) + style.paragraph("      ", text).substr(marking.mark.size());
    if (!first.fix.empty() &&
        (issues.empty() || issues.front().fix != first.fix || !first.manifests.empty())) {
      out += style.paragraph("      Fix: ", first.fix);
    }
    // At the margin, so that it can be copied as it is.
    if (!first.manifests.empty()) out += "\n---\n" + write_yaml(first.manifests) + "\n";
  }
  return out;
}

std::string summary(const std::vector<Check>& checks) {
  const auto count = [&](Verdict verdict) {
    return static_cast<std::size_t>(std::ranges::count(checks, verdict, &Check::verdict));
  };
  if (count(Verdict::failure) > 0) return terminal::count(count(Verdict::failure), "check") + " failed.";
  if (count(Verdict::unknown) > 0) {
    return fmt::format("No check failed, but {} could not be made.", count(Verdict::unknown));
  }
  if (count(Verdict::warning) > 0)
    return "No check failed, but " + terminal::count(count(Verdict::warning), "check") + " warned.";
  return "All is well.";
}

}  // namespace

Verdict Check::verdict() const {
  Verdict worst = Verdict::ok;
  for (const Issue& issue : issues) worst = std::max(worst, issue.verdict);
  return worst;
}

Issue unknown(const std::string& why) {
  return {.verdict = Verdict::unknown, .problem = "Not checked: " + why + "."};
}

int exit_code(const std::vector<Check>& checks) {
  Verdict worst = Verdict::ok;
  for (const Check& check : checks) worst = std::max(worst, check.verdict());
  if (worst == Verdict::failure) return 1;
  return worst == Verdict::unknown ? 3 : 0;
}

std::string to_text(const std::vector<Check>& checks, const terminal::Style& style) {
  std::string out;
  for (const Check& check : checks) {
    if (check.verdict() == Verdict::ok)
      out += fmt::format("{}    {}\n", style.paint("ok", Tone::good), style.paint(check.claim, Tone::plain));
    out += issues_text(check, style);
  }
  return out + "\n" + style.paint(summary(checks), Tone::bold) + "\n";
}

json::value to_json(const std::vector<Check>& checks) {
  json::array items;
  for (const Check& check : checks) {
    json::array issues;
    for (const Issue& issue : check.issues) {
      issues.push_back(json::object{{"result", marking_of(issue.verdict).name},
                                    {"subject", issue.subject},
                                    {"problem", issue.problem},
                                    {"fix", issue.fix}});
      if (!issue.manifests.empty())
        issues.back().as_object()["manifests"] = json::array(issue.manifests.begin(), issue.manifests.end());
    }
    json::object item{{"id", check.id}, {"claim", check.claim}, {"result", marking_of(check.verdict()).name}};
    item["issues"] = std::move(issues);
    items.push_back(std::move(item));
  }
  json::object out{{"ok", exit_code(checks) == 0}};
  out["checks"] = std::move(items);
  return out;
}

}  // namespace hush::doctor
