#include "cli/churn_command.hpp"

#include <memory>

#include <unistd.h>

#include "cli/tool_flags.hpp"
#include "tools/churn/watch.hpp"

namespace hush::cli {
namespace {

struct Options {
  ToolOptions tool;
  churn::Options churn;
  std::size_t top = 20;
};

Setter into_target(churn::Options& options) {
  return [&options](std::string_view text) -> Result<> {
    const auto parts = split(text, '/');
    if (text.empty() || parts.size() > 2 || parts.front().empty() || parts.back().empty()) {
      return Error{in_quotes(text) + " is not a resource; write it like pods or statefulset/db"};
    }
    options.resource = parts.front();
    if (parts.size() == 2) options.name = parts.back();
    return {};
  };
}

Result<std::size_t> parse_count(std::string_view text) {
  const auto count = parse_integer<std::size_t>(text);
  if (count.value_or(0) == 0) return Error{in_quotes(text) + " is not a whole number above 0"};
  return *count;
}

Task<int> run(cluster::Session& session, const Options& options) {
  const churn::Outcome outcome = co_await churn::watch(session, options.churn);
  if (!outcome.problem.empty() && outcome.report.writes == 0) throw advice(outcome.problem);
  print(options.tool.json ? pretty_json(churn::to_json(outcome.report))
                          : churn::to_text(outcome.report, options.top, terminal::Style::of(STDOUT_FILENO)));
  if (!outcome.problem.empty()) throw advice("the report is incomplete: " + outcome.problem);
  co_return 0;
}

}  // namespace

Command churn_command() {
  const auto options = std::make_shared<Options>();
  return {.name = "churn",
          .summary = "Find out who keeps modifying objects, and which fields",
          .footer =
              "It only reads, and needs no agent. Ctrl-C prints the report so far.\n\n"
              "Examples:\n"
              "  patroni-hush churn -n db\n"
              "  patroni-hush churn statefulset/main -n db --for 2h\n"
              "  patroni-hush churn postgresclusters -A -o json",
          .flags = with_tool_flags(
              {{"RESOURCE", "RESOURCE", "RESOURCE or RESOURCE/NAME, as for kubectl",
                into_target(options->churn), "pods"},
               {"--for", "DURATION", "How long to watch", at_least(1s, options->churn.length), "60s"},
               {"--window", "DURATION",
                "The time between a client's read and its write, for the chance of a conflict",
                at_least(1ms, options->churn.window), "1s"},
               {"--top", "N", "How many objects the table shows", into(options->top, parse_count), "20"}},
              options->tool),
          .run = [options] {
            return cluster::run(options->tool.scope,
                                [&](cluster::Session& session) { return run(session, *options); });
          }};
}

}  // namespace hush::cli
