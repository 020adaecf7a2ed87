#pragma once

#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/log.hpp"
#include "base/result.hpp"
#include "base/text.hpp"

// Commands and their flags as data. Only command.cpp knows the parser.
namespace hush::cli {

inline constexpr int kUsageError = 2;

// Takes a flag's text. Its error names the accepted forms.
using Setter = std::function<Result<>(std::string_view)>;

struct Flag {
  std::string name;  // "--lag-threshold"; or "CLUSTER", without dashes, for an optional positional argument
  std::string value_name;  // "SIZE"; empty for a switch, which is set with "true" or the text after its "="
  std::string help;
  Setter set;
  std::string shown_default;
  char letter = 0;          // 'n' for -n
  bool repeatable = false;  // `set` gets every value, not only the last
};

struct Command {
  std::string name;
  std::string summary;
  std::string footer;  // ends --help: examples, exit codes
  std::vector<Flag> flags;
  std::function<int()> run;
  // Whether HUSH_LAG_THRESHOLD stands in for --lag-threshold, and so on.
  bool reads_environment = false;
  // Called with the complaints about bad values in place of printing them and exiting, if set.
  std::function<int(const std::vector<std::string>&)> run_with_errors;
};

// Parses `arguments` (without the program's name), reports all bad values at once, and runs the command.
int dispatch(const std::vector<Command>& commands, const std::vector<std::string>& arguments);

// By "--namespace" or "-n". Null if the command has no such flag.
const Flag* find_flag(const Command& command, std::string_view word);

// kubectl takes flags before the command's name too: "-n db status" becomes "status -n db".
std::vector<std::string> with_command_first(const std::vector<Command>& commands,
                                            std::vector<std::string> words);

// Prints each complaint to standard error and returns kUsageError.
int report_usage_errors(std::string_view command, const std::vector<std::string>& errors);

// Setters. `target` must outlive the command: keep it in a shared_ptr that `run` captures.

Setter into(std::string& target);
Setter into(bool& target);

template <class T, class Parse>
Setter into(T& target, Parse parse) {
  return [&target, parse](std::string_view text) -> Result<> {
    auto parsed = parse(text);
    if (!parsed) return parsed.error();
    target = std::move(*parsed);
    return {};
  };
}

template <class T>
Setter one_of(T& target, std::vector<std::pair<std::string, T>> choices) {
  return [&target, choices = std::move(choices)](std::string_view text) -> Result<> {
    std::string names;
    for (std::size_t i = 0; i < choices.size(); ++i) {
      if (choices[i].first == trim(text)) {
        target = choices[i].second;
        return {};
      }
      names.append(i == 0 ? "" : (i + 1 == choices.size() ? " or " : ", ")).append(choices[i].first);
    }
    return Error{in_quotes(text) + " is not known; use " + names};
  };
}

// --log-level and --log-format, for the commands that run as servers. They take effect as they are parsed.
std::vector<Flag> log_flags();

}  // namespace hush::cli
