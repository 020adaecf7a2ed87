#include <iostream>
#include <memory>

#include <unistd.h>

#include "cli/commands.hpp"
#include "cli/tool_flags.hpp"
#include "tools/churn/watch.hpp"

namespace hush::cli {
namespace {

struct ChurnOptions {
  ToolOptions tool;
  churn::Options churn;
  std::vector<std::string> words;
  std::size_t top = 20;
};

Setter into_targets(ChurnOptions& options) {
  return [&options](std::string_view word) -> Result<> {
    options.words.emplace_back(word);
    auto targets = churn::parse_targets(options.words);
    if (!targets) {
      options.words.pop_back();
      return targets.error();
    }
    options.churn.targets = std::move(*targets);
    return {};
  };
}

Result<std::size_t> parse_count(std::string_view text) {
  const auto count = parse_integer<std::size_t>(text);
  if (count.value_or(0) == 0) return Error{in_quotes(text) + " is not a whole number above 0"};
  return *count;
}

Task<int> run(cluster::Session& session, const ChurnOptions& options) {
  const churn::Outcome outcome = co_await churn::watch(session, options.churn);
  const churn::Detail detail{.top = options.top, .every_field = options.tool.wide};
  print(options.tool.json ? as_data(churn::to_json(outcome.report), options.tool)
                          : churn::to_text(outcome.report, detail, terminal::Style::of(STDOUT_FILENO)));
  if (!outcome.problem.empty()) throw advice("the report is incomplete: " + outcome.problem);
  if (!outcome.interruption.empty()) {
    std::cerr << "patroni-hush: the watch was interrupted, and has caught up. The cause: "
              << printable(outcome.interruption) << '\n';
  }
  co_return 0;
}

}  // namespace

Command churn_command() {
  const auto options = std::make_shared<ChurnOptions>();
  return {.name = "churn",
          .summary = "Find out who keeps modifying objects, and which fields",
          .footer =
              "It only reads, and needs no agent. Ctrl-C prints the report so far.\n\n"
              "Examples:\n"
              "  patroni-hush churn -n db\n"
              "  patroni-hush churn statefulset/main -n db --for 2h\n"
              "  patroni-hush churn postgresclusters -A -o json",
          .flags = with_tool_flags(
              {{"RESOURCE", "RESOURCE",
                "What to watch, as for `kubectl get`: pods,endpoints or pod web or sts/db or all",
                into_targets(*options), "pods", 0, true},
               {"--for", "DURATION", "How long to watch", at_least(1s, options->churn.length), "60s"},
               {"--window", "DURATION",
                "The time between a client's read and its write, for the chance of a conflict",
                at_least(1ms, options->churn.window), "1s"},
               {"--top", "N", "How many objects the table shows", into(options->top, parse_count), "20"},
               field_selector_flag(options->tool)},
              options->tool),
          .run = [options] {
            return cluster::run(options->tool.scope,
                                [&](cluster::Session& session) { return run(session, *options); });
          }};
}

}  // namespace hush::cli
