#include "cli/tool_flags.hpp"

#include <iostream>

namespace hush::cli {

std::vector<Flag> with_tool_flags(std::vector<Flag> own, ToolOptions& options) {
  cluster::Scope& scope = options.scope;
  own.insert(
      own.end(),
      {{"--namespace", "NAME", "Look in this namespace", into(scope.name_space), "the context's", 'n'},
       {"--all-namespaces", "", "Look in every namespace", into(scope.all_namespaces), "", 'A'},
       {"--selector", "LABELS", "Only what has these labels, as for kubectl", into(scope.selector), "", 'l'},
       {"--output", "text|json", "The form of the output",
        one_of<bool>(options.json, {{"text", false}, {"json", true}}), "text", 'o'},
       {"--context", "NAME", "The kubeconfig's context", into(scope.choice.context), "the current one"},
       {"--kubeconfig", "FILE", "The kubeconfig", into(scope.choice.kubeconfig),
        "KUBECONFIG, ~/.kube/config, or the pod's service account"}});
  return own;
}

Setter at_least(Duration shortest, Duration& target) {
  return into(target, [shortest](std::string_view text) -> Result<Duration> {
    auto parsed = parse_duration(text);
    if (parsed && *parsed < shortest) {
      return Error{in_quotes(text) + " is too short; use at least " + hush::to_string(shortest)};
    }
    return parsed;
  });
}

void print(std::string_view text) {
  if (!(std::cout << text << std::flush)) throw advice("cannot write to standard output");
}

}  // namespace hush::cli
