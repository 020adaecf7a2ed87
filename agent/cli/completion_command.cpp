#include "cli/completion_command.hpp"

#include <algorithm>
#include <filesystem>
#include <memory>

#include "base/json.hpp"
#include "cli/tool_flags.hpp"
#include "tools/kubeconfig/files.hpp"

namespace hush::cli {
namespace {

using Words = std::vector<std::string>;

// Candidates are read line by line and never evaluated: a context's name comes from a file.
constexpr std::string_view kBash = R"sh(_patroni_hush() {
  local words line
  read -ra words <<<"${COMP_LINE:0:COMP_POINT}"
  [[ ${COMP_LINE:COMP_POINT-1:1} == " " ]] && words+=("")
  # Bash replaces only what follows the last "=" or ":".
  local kept=${words[${#words[@]}-1]%"$2"}
  COMPREPLY=()
  while IFS= read -r line; do
    case $line in
      :0) compopt -o default 2>/dev/null ;;
      :4) ;;
      *) COMPREPLY+=("$(printf %q "${line#"$kept"}")") ;;
    esac
  done < <("$1" __complete "${words[@]:1}" 2>/dev/null)
}
complete -F _patroni_hush patroni-hush kubectl-hush
)sh";

constexpr std::string_view kZsh = R"sh(#compdef patroni-hush kubectl-hush
_patroni_hush() {
  local -a lines
  lines=("${(@f)$("$words[1]" __complete "${(@)words[2,CURRENT]}" 2>/dev/null)}")
  if [[ $lines[-1] == :0 ]]; then _files; else compadd -- "${(@)lines[1,-2]}"; fi
}
if [[ $funcstack[1] == _patroni-hush ]]; then _patroni_hush; else compdef _patroni_hush patroni-hush kubectl-hush; fi
)sh";

constexpr std::string_view kFish = R"sh(function __patroni_hush
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l lines (patroni-hush __complete $words[2..-1] "$current" 2>/dev/null)
    if test "$lines[-1]" = :0
        __fish_complete_path "$current"
    else
        string match -v :4 -- $lines
    end
end
complete -c patroni-hush -c kubectl-hush -f -a '(__patroni_hush)'
)sh";

// From the kubeconfig alone: a key press should neither wait for a cluster nor start a login.
Words from_kubeconfig(std::span<const std::string> words, std::string_view flag) {
  kubeconfig::Choice choice;
  for (std::size_t i = 0; i + 1 < words.size(); ++i) {
    if (words[i] == "--kubeconfig") choice.kubeconfig = words[i + 1];
    if (words[i].starts_with("--kubeconfig=")) choice.kubeconfig = words[i].substr(words[i].find('=') + 1);
  }
  Words names;
  const auto merged = kubeconfig::read_files(choice, kubeconfig::process_environment());
  if (!merged) return names;
  const auto& entries =
      flag == "--user" ? merged->users : (flag == "--cluster" ? merged->clusters : merged->contexts);
  for (const auto& [name, entry] : entries) {
    names.push_back(flag == "--namespace" ? JsonView(entry.fields)["namespace"].str() : name);
  }
  return names;
}

std::optional<Words> values_of(const Flag& flag, std::span<const std::string> words) {
  if (flag.value_name == "FILE" || flag.value_name == "DIR") return std::nullopt;
  if (flag.name == "--context" || flag.name == "--namespace" || flag.name == "--cluster" ||
      flag.name == "--user")
    return from_kubeconfig(words, flag.name);
  if (flag.name == "RESOURCE") {
    return Words{"all",  "configmaps", "deployments", "endpoints",   "leases",
                 "pods", "secrets",    "services",    "statefulsets"};
  }
  if (flag.value_name.find('|') == std::string::npos) return Words();
  const auto choices = split(flag.value_name, '|');
  return Words(choices.begin(), choices.end());
}

std::optional<Words> candidates(const Command& command, std::span<const std::string> words) {
  const std::string& current = words.back();
  if (const Flag* flag = find_flag(command, words[words.size() - 2]);
      flag != nullptr && !flag->value_name.empty()) {
    return values_of(*flag, words);
  }
  if (const Flag* flag = find_flag(command, current.substr(0, current.find('=')));
      flag != nullptr && current.find('=') != std::string::npos) {
    auto values = values_of(*flag, words);
    if (values)
      std::ranges::for_each(*values, [flag](std::string& value) { value.insert(0, flag->name + "="); });
    return values;
  }
  Words names{"--help"};
  for (const Flag& flag : command.flags) {
    if (flag.name.starts_with('-')) {
      names.push_back(flag.name);
    } else if (!current.starts_with('-')) {
      return values_of(flag, words);
    }
  }
  return names;
}

}  // namespace

std::optional<Words> complete(const std::vector<Command>& commands, std::span<const std::string> typed) {
  std::optional<Words> found = Words();
  if (typed.empty()) return found;
  Words words = with_command_first(commands, Words(typed.begin(), typed.end() - 1));
  const bool begun = !words.empty();
  words.push_back(typed.back());
  const auto command = std::ranges::find(commands, words[0], &Command::name);
  if (begun && command != commands.end()) {
    found = candidates(*command, words);
  } else if (words.back().starts_with('-')) {
    found = Words{"--help", "--version"};
  } else if (!begun || words[0].starts_with('-')) {
    for (const Command& each : commands) found->push_back(each.name);
  }
  if (!found) return found;
  std::erase_if(*found,
                [&](const std::string& word) { return word.empty() || !word.starts_with(words.back()); });
  std::ranges::sort(*found);
  found->erase(std::ranges::unique(*found).begin(), found->end());
  return found;
}

bool is_for_kubectl_completion(std::string_view program) {
  return std::filesystem::path(program).filename() == "kubectl_complete-hush";
}

bool answer_completion(const std::vector<Command>& commands, const Words& arguments) {
  if (arguments.empty()) return false;
  const bool for_kubectl = is_for_kubectl_completion(arguments[0]);
  if (!for_kubectl && (arguments.size() < 2 || arguments[1] != "__complete")) return false;
  const auto found = complete(commands, std::span(arguments).subspan(for_kubectl ? 1 : 2));
  // kubectl's convention: the last line says whether to offer files (0) or not (4).
  for (const std::string& word : found.value_or(Words())) print(printable(word) + "\n");
  print(found ? ":4\n" : ":0\n");
  return true;
}

Command completion_command() {
  const auto script = std::make_shared<std::string_view>();
  return {.name = "completion",
          .summary = "Print the completion script for a shell",
          .footer =
              "To load it:\n"
              "  source <(patroni-hush completion bash)\n"
              "  source <(patroni-hush completion zsh)\n"
              "  patroni-hush completion fish | source",
          .flags = {{"SHELL", "bash|zsh|fish", "bash, zsh or fish",
                     one_of<std::string_view>(*script, {{"bash", kBash}, {"zsh", kZsh}, {"fish", kFish}})}},
          .run = [script] {
            if (script->empty())
              return report_usage_errors("completion", {"name a shell: bash, zsh or fish"});
            print(*script);
            return 0;
          }};
}

}  // namespace hush::cli
