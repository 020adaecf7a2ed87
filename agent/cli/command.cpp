#include "cli/command.hpp"

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <memory>

#include <CLI/CLI.hpp>

#include "base/version.hpp"
#include "settings/settings.hpp"
#include "tools/terminal/style.hpp"

namespace hush::cli {
namespace {

constexpr std::string_view kProgram = "patroni-hush";

bool is_positional(const Flag& flag) {
  return !flag.name.starts_with('-');
}

// CLI11 indents the lines of a flag's help, but does not break them.
std::string wrap(std::string_view text) {
  return std::string(trim(terminal::Style{.columns = 68}.paragraph("", text)));
}

const CLI::Option* declare(CLI::App& app, const Flag& flag) {
  const auto names = flag.letter != 0 ? std::string{'-', flag.letter, ','} + flag.name : flag.name;
  const auto help =
      wrap(flag.shown_default.empty() ? flag.help : flag.help + " [default: " + flag.shown_default + "]");
  if (flag.value_name.empty() && !is_positional(flag)) return app.add_flag(names, help);
  auto* option =
      app.add_option(names, CLI::callback_t(), help)->type_name(is_positional(flag) ? "" : flag.value_name);
  if (is_positional(flag)) return flag.repeatable ? option->expected(1, -1)->allow_extra_args() : option;
  return option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

// Hands the flag its value, from the command line or else the environment. An empty variable is unset.
void apply(const Command& command, const Flag& flag, const CLI::Option& option,
           std::vector<std::string>& errors) {
  auto source = flag.name;
  auto values = option.results();
  if (values.empty() && command.reads_environment && !is_positional(flag)) {
    const auto twin = settings::environment_twin(flag.name.substr(2));
    if (const char* value = std::getenv(twin.c_str()); value != nullptr && *value != '\0') {
      values.emplace_back(value);
      source += " (from " + twin + ")";
    }
  }
  for (auto& value : values) {
    if (flag.letter != 0 && value.starts_with('=')) value.erase(0, 1);  // kubectl takes -o=json
  }
  if (!flag.repeatable && values.size() > 1) values.erase(values.begin(), values.end() - 1);
  for (const auto& value : values) {
    if (const auto set = flag.set(value); !set) errors.push_back(source + ": " + set.error().message);
  }
}

}  // namespace

const Flag* find_flag(const Command& command, std::string_view word) {
  const auto found = std::ranges::find_if(command.flags, [word](const Flag& flag) {
    return word.starts_with('-') && (word == flag.name || (word.size() == 2 && word[1] == flag.letter));
  });
  return found == command.flags.end() ? nullptr : &*found;
}

std::vector<std::string> with_command_first(const std::vector<Command>& commands,
                                            std::vector<std::string> words) {
  // In "-An db" it is the last letter that takes the value, and in "-ndb" none does.
  const auto takes_value = [&](const std::string& word) {
    return std::ranges::any_of(commands, [&](const Command& command) {
      if (word.starts_with("--")) {
        const Flag* flag = find_flag(command, word);
        return flag != nullptr && !flag->value_name.empty();
      }
      for (std::size_t i = 1; i < word.size(); ++i) {
        const Flag* flag = find_flag(command, std::string{'-', word[i]});
        if (flag == nullptr || !flag->value_name.empty()) return flag != nullptr && i + 1 == word.size();
      }
      return false;
    });
  };
  std::size_t at = 0;
  while (at < words.size() && words[at].starts_with('-')) at += takes_value(words[at]) ? 2 : 1;
  if (at < words.size() && std::ranges::find(commands, words[at], &Command::name) != commands.end()) {
    const auto name = words.begin() + static_cast<std::ptrdiff_t>(at);
    std::rotate(words.begin(), name, name + 1);
  }
  return words;
}

int report_usage_errors(std::string_view command, const std::vector<std::string>& errors) {
  const auto prefix = std::string(kProgram).append(command.empty() ? "" : " ").append(command);
  for (const auto& error : errors) std::cerr << prefix << ": " << printable(error) << '\n';
  std::cerr << "See '" << prefix << " --help'.\n";
  return kUsageError;
}

int dispatch(const std::vector<Command>& commands, const std::vector<std::string>& arguments) {
  auto app = std::make_unique<CLI::App>("Keeps Patroni's pods still on Kubernetes.", std::string(kProgram));
  app->set_version_flag("--version", std::string(kProgram).append(" ").append(hush::version()));
  app->require_subcommand(0, 1);
  app->get_formatter()->column_width(32);
  std::vector<std::vector<const CLI::Option*>> options;
  for (const auto& command : commands) {
    auto* subcommand = app->add_subcommand(command.name, command.summary)->footer(command.footer);
    auto& declared = options.emplace_back();
    for (const auto& flag : command.flags) declared.push_back(declare(*subcommand, flag));
  }

  std::vector<std::string> words = arguments;
  if (!words.empty() && words.front() == "help") words.front() = "--help";
  words = with_command_first(commands, std::move(words));
  std::vector<std::string> errors;
  try {
    app->parse(std::vector<std::string>(words.rbegin(), words.rend()));
  } catch (const CLI::Success& help_or_version) {
    return app->exit(help_or_version);
  } catch (const CLI::ParseError& error) {
    errors.emplace_back(error.what());
  }

  for (std::size_t c = 0; c < commands.size(); ++c) {
    const auto& command = commands[c];
    if (!app->got_subcommand(command.name)) continue;
    for (std::size_t f = 0; f < command.flags.size(); ++f)
      apply(command, command.flags[f], *options[c][f], errors);
    app.reset();
    if (errors.empty()) return command.run();
    return command.run_with_errors ? command.run_with_errors(errors)
                                   : report_usage_errors(command.name, errors);
  }
  if (!errors.empty()) return report_usage_errors("", errors);
  std::cerr << app->help();
  return kUsageError;
}

Setter into(std::string& target) {
  return into(target, [](std::string_view text) { return Result<std::string>(std::string(text)); });
}

Setter into(bool& target) {
  return one_of<bool>(target, {{"true", true}, {"false", false}, {"1", true}, {"0", false}});
}

std::vector<Flag> log_flags() {
  using log::Format;
  using log::Level;
  const auto chosen = std::make_shared<std::pair<Level, Format>>(Level::info, Format::text);
  const auto then_configure = [&chosen](Setter set) -> Setter {
    return [chosen, set = std::move(set)](std::string_view text) {
      auto result = set(text);
      log::configure(chosen->first, chosen->second);
      return result;
    };
  };
  return {
      {"--log-level", "LEVEL", "debug, info, warn or error",
       then_configure(one_of(
           chosen->first,
           {{"debug", Level::debug}, {"info", Level::info}, {"warn", Level::warn}, {"error", Level::error}})),
       "info"},
      {"--log-format", "FORMAT", "text or json",
       then_configure(one_of(chosen->second, {{"text", Format::text}, {"json", Format::json}})), "text"},
  };
}

}  // namespace hush::cli
