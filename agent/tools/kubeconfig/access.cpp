#include "tools/kubeconfig/access.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "net/certificates.hpp"
#include "tools/kubeconfig/files.hpp"
#include "tools/kubeconfig/proxy.hpp"
#include "tools/terminal/human.hpp"

namespace hush::kubeconfig {
namespace {

namespace fs = std::filesystem;
namespace json = boost::json;

// PEM text from `key`-data, or else from the file that `key` names. Empty if there is neither.
Result<std::string> pem(const Entry& entry, const std::string& key) {
  const JsonView fields = entry.fields;
  if (const std::string_view data = fields[key + "-data"].text(); !data.empty()) {
    auto decoded = net::from_base64(data);
    if (!decoded) return Error{key + "-data is not base64"};
    return decoded;
  }
  if (fields[key].text().empty()) return std::string();
  return os::read_file(entry.folder / fields[key].text());
}

Result<> set_server(Access& access, std::string_view server, std::string_view proxy_url,
                    const Environment& environment) {
  const auto url = net::parse_url(server);
  if (!url) return Error{"server: " + url.error().message};
  access.server = *url;
  const auto proxy = find_proxy(*url, proxy_url, environment);
  if (!proxy) return proxy.error();
  access.proxy = *proxy;
  return {};
}

Result<> set_cluster(Access& access, const Entry& entry, const Environment& environment) {
  const JsonView cluster = entry.fields;
  const auto ca = pem(entry, "certificate-authority");
  if (!ca) return ca.error();
  if (!ca->empty()) access.trust.ca = *ca;
  access.trust.verify = !cluster["insecure-skip-tls-verify"].is_true();
  access.server_name = cluster["tls-server-name"].str();
  return set_server(access, cluster["server"].text(), cluster["proxy-url"].text(), environment);
}

json::value describe_for_plugin(JsonView cluster, const Access& access) {
  json::object described;
  for (const char* key : {"server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url"}) {
    if (cluster[key].exists()) described[key] = cluster[key].copy();
  }
  if (access.trust.ca) described["certificate-authority-data"] = net::to_base64(*access.trust.ca);
  const JsonView config =
      cluster["extensions"].find("name", "client.authentication.k8s.io/exec")["extension"];
  if (config.exists()) described["config"] = config.copy();
  return described;
}

Plugin read_plugin(JsonView exec, const fs::path& folder) {
  Plugin plugin{.command = exec["command"].str(),
                .api_version = exec["apiVersion"].str(),
                .interactive_mode = exec["interactiveMode"].str(),
                .install_hint = exec["installHint"].str()};
  if (plugin.command.find('/') != std::string::npos) plugin.command = folder / plugin.command;
  for (const JsonView argument : exec["args"].items()) plugin.arguments.push_back(argument.str());
  for (const JsonView item : exec["env"].items())
    plugin.environment[item["name"].str()] = item["value"].str();
  return plugin;
}

Result<> set_user(Access& access, const Entry& entry, JsonView cluster) {
  const JsonView user = entry.fields;
  // Going on without it would act with more rights than the user meant to use.
  if (!user["as"].text().empty()) return Error{"impersonation (as) is not supported; use another context"};

  const auto certificate = pem(entry, "client-certificate");
  if (!certificate) return certificate.error();
  const auto key = pem(entry, "client-key");
  if (!key) return key.error();
  if (!certificate->empty()) access.trust.identity = net::Identity{*certificate, *key};

  access.token = trim(user["token"].text());
  if (!user["tokenFile"].text().empty()) access.token_file = entry.folder / user["tokenFile"].text();
  if (access.token.empty() && user["auth-provider"].exists()) {
    access.token = user["auth-provider"]["config"]["id-token"].str();
    if (access.token.empty()) return Error{"its auth-provider holds no id-token; switch to an exec plugin"};
  }
  if (user["exec"].exists() && access.token.empty() && access.token_file.empty() && !access.trust.identity) {
    access.plugin = read_plugin(user["exec"], entry.folder);
    if (user["exec"]["provideClusterInfo"].is_true())
      access.plugin->cluster = describe_for_plugin(cluster, access);
  }
  return {};
}

std::string choose_from(const Merged& merged) {
  std::vector<std::string> names;
  names.reserve(merged.contexts.size());
  for (const auto& [name, entry] : merged.contexts) names.push_back(name);
  return names.empty() ? "set KUBECONFIG or pass --kubeconfig"
                       : "pass --context with one of " + terminal::listing(names, 8);
}

Result<Access> from_context(const Merged& merged, const std::string& name, const Environment& environment) {
  const auto context = merged.contexts.find(name);
  if (context == merged.contexts.end()) {
    return Error{fmt::format("the kubeconfig has no context {}; {}", in_quotes(name), choose_from(merged))};
  }
  const JsonView fields = context->second.fields;
  const auto in_entry = [&](std::string_view kind, const std::string& problem) {
    return Error{fmt::format("{} {} in the kubeconfig: {}", kind, in_quotes(fields[kind].text()), problem)};
  };
  const std::string undefined = "it is not defined; fix the context " + in_quotes(name);

  Access access;
  if (!fields["namespace"].text().empty()) access.default_namespace = fields["namespace"].str();
  const auto cluster = merged.clusters.find(fields["cluster"].str());
  if (cluster == merged.clusters.end()) return in_entry("cluster", undefined);
  if (const auto set = set_cluster(access, cluster->second, environment); !set) {
    return in_entry("cluster", set.error().message);
  }
  // Like kubectl, never send credentials in the clear. `kubectl proxy` adds its own.
  if (fields["user"].text().empty() || !access.server.tls) return access;
  const auto user = merged.users.find(fields["user"].str());
  if (user == merged.users.end()) return in_entry("user", undefined);
  if (const auto set = set_user(access, user->second, cluster->second.fields); !set) {
    return in_entry("user", set.error().message);
  }
  return access;
}

Result<Access> in_cluster(const fs::path& account, const Environment& environment) {
  const std::string host = variable(environment, "KUBERNETES_SERVICE_HOST");
  const std::string server = (host.find(':') == std::string::npos ? host : "[" + host + "]") + ":" +
                             variable(environment, "KUBERNETES_SERVICE_PORT");
  Access access;
  if (const auto set = set_server(access, server, "", environment); !set) return set.error();
  const auto ca = os::read_file(account / "ca.crt");
  if (!ca) return ca.error();
  access.trust.ca = *ca;
  access.token_file = account / "token";
  if (const auto own = os::read_file(account / "namespace")) access.default_namespace = trim(*own);
  return access;
}

}  // namespace

Environment process_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::size_t equals = text.find('=');
    if (equals != std::string_view::npos)
      environment.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return environment;
}

std::string variable(const Environment& environment, std::string_view name) {
  const auto found = environment.find(name);
  return found == environment.end() ? "" : found->second;
}

Result<Access> find_access(const Choice& choice, const Environment& environment) {
  const auto merged = read_files(choice, environment);
  if (!merged) return merged.error();
  const std::string& context = choice.context.empty() ? merged->current_context : choice.context;
  if (!context.empty()) return from_context(*merged, context, environment);

  std::error_code error;
  if (!variable(environment, "KUBERNETES_SERVICE_HOST").empty() &&
      fs::exists(choice.service_account_dir / "token", error)) {
    return in_cluster(choice.service_account_dir, environment);
  }
  if (merged->contexts.empty() && !merged->files.empty()) {
    return Error{"no context is defined in " + terminal::listing(merged->files) + "; " +
                 choose_from(*merged)};
  }
  return Error{"no cluster is selected; " + choose_from(*merged)};
}

}  // namespace hush::kubeconfig
