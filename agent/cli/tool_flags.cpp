#include "cli/tool_flags.hpp"

#include <filesystem>
#include <iostream>

#include "base/documents/documents.hpp"
#include "base/json.hpp"

namespace hush::cli {
namespace {

using boost::json::object;

Setter into_output(ToolOptions& options) {
  return [&options](std::string_view text) -> Result<> {
    const std::string_view form = trim(text);
    options.yaml = form == "yaml";
    options.json = form == "json" || options.yaml;
    options.wide = form == "wide";
    if (options.json || options.wide || form == "text") return {};
    return Error{in_quotes(text) + " is not known; use text, wide, json or yaml"};
  };
}

// A flag that stands in for the kubeconfig's field of the same name. As in kubectl, an empty value is none.
Flag field_flag(object& fields, const std::string& key, const std::string& value_name, std::string help,
                char letter = 0) {
  const auto set = [&fields, key, is_file = value_name == "FILE"](std::string_view text) -> Result<> {
    if (!text.empty()) fields[key] = is_file ? std::filesystem::absolute(text).string() : std::string(text);
    return {};
  };
  return {"--" + key, value_name, std::move(help), set, "", letter};
}

std::vector<Flag> connection_flags(cluster::Scope& scope) {
  kubeconfig::Choice& choice = scope.choice;
  object& cluster = choice.cluster_fields;
  object& user = choice.user_fields;
  const auto add_group = [&user](std::string_view text) -> Result<> {
    user.emplace("as-groups", boost::json::array()).first->value().as_array().emplace_back(text);
    return {};
  };
  const auto skip_verification = [&cluster](std::string_view text) {
    bool skip = false;
    auto set = into(skip)(text);
    cluster["insecure-skip-tls-verify"] = skip;
    return set;
  };
  const auto parse_timeout = [](std::string_view text) -> Result<Duration> {
    auto parsed = parse_duration(text);
    return trim(text) == "0" || parsed == Duration() ? Duration(24h) : parsed;
  };
  return {{"--kubeconfig", "FILE", "The kubeconfig", into(choice.kubeconfig),
           "KUBECONFIG, ~/.kube/config, or the pod's service account"},
          {"--context", "NAME", "The kubeconfig's context", into(choice.context), "the current one"},
          {"--cluster", "NAME", "The kubeconfig's cluster", into(choice.cluster), "the context's"},
          {"--user", "NAME", "The kubeconfig's user", into(choice.user), "the context's"},
          field_flag(user, "as", "USER", "Impersonate this user"),
          {"--as-group", "GROUP", "Impersonate this group; can be repeated", add_group, "", 0, true},
          field_flag(user, "as-uid", "UID", "Impersonate this UID"),
          field_flag(cluster, "server", "URL", "The API server's address", 's'),
          field_flag(cluster, "certificate-authority", "FILE", "The CA of its certificate"),
          field_flag(cluster, "tls-server-name", "NAME", "The name to check in its certificate"),
          {"--insecure-skip-tls-verify", "", "Do not check its certificate", skip_verification},
          field_flag(user, "token", "TOKEN", "A bearer token"),
          field_flag(user, "client-certificate", "FILE", "A client certificate"),
          field_flag(user, "client-key", "FILE", "Its key"),
          {"--request-timeout", "DURATION", "How long to wait for each answer; 0 means no limit",
           into(scope.request_timeout, parse_timeout), "30s"}};
}

}  // namespace

std::vector<Flag> with_tool_flags(std::vector<Flag> own, ToolOptions& options) {
  cluster::Scope& scope = options.scope;
  own.insert(
      own.end(),
      {{"--namespace", "NAME", "Look in this namespace", into(scope.name_space), "the context's", 'n'},
       {"--all-namespaces", "", "Look in every namespace", into(scope.all_namespaces), "", 'A'},
       {"--selector", "LABELS", "Only what has these labels, as for kubectl", into(scope.selector), "", 'l'},
       {"--output", "text|wide|json|yaml", "The form of the output", into_output(options), "text", 'o'}});
  std::ranges::move(connection_flags(scope), std::back_inserter(own));
  return own;
}

Flag field_selector_flag(ToolOptions& options) {
  return {"--field-selector", "FIELDS", "Only what has these fields, as for kubectl",
          into(options.scope.field_selector)};
}

std::string as_data(const boost::json::value& value, const ToolOptions& options) {
  return options.yaml ? write_yaml(std::vector(1, value)) : pretty_json(value);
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
