#include "tools/kubeconfig/access.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "base/base64.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "kube/service.hpp"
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
    auto decoded = decode_base64(data);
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

// kubectl takes a server with no scheme for http. That cannot be meant where there is something to protect.
std::string with_scheme(std::string_view server, const Access& access, bool has_login) {
  if (server.find("://") != std::string_view::npos) return std::string(server);
  const auto url = net::parse_url(server);
  if (!url) return std::string(server);
  const bool local = url->address.host == "localhost" || net::is_loopback(url->address.host);
  const bool tls = access.trust.ca || !access.trust.verify || (has_login && !local);
  return (tls ? "https://" : "http://") + std::string(trim(server));
}

Result<> set_cluster(Access& access, const Entry& entry, bool has_login, const Environment& environment) {
  const JsonView cluster = entry.fields;
  const auto ca = pem(entry, "certificate-authority");
  if (!ca) return ca.error();
  if (!ca->empty()) access.trust.ca = *ca;
  access.trust.verify = !cluster["insecure-skip-tls-verify"].is_true();
  access.server_name = cluster["tls-server-name"].str();
  return set_server(access, with_scheme(cluster["server"].text(), access, has_login),
                    cluster["proxy-url"].text(), environment);
}

json::value describe_for_plugin(JsonView cluster, const Access& access) {
  json::object described;
  for (const char* key : {"server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url"}) {
    if (cluster[key].exists()) described[key] = cluster[key].copy();
  }
  if (access.trust.ca) described["certificate-authority-data"] = encode_base64(*access.trust.ca);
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

Result<> set_impersonation(Access& access, JsonView user) {
  net::Headers& headers = access.impersonation;
  if (!user["as-uid"].text().empty()) headers.emplace_back("Impersonate-Uid", user["as-uid"].text());
  for (const JsonView group : user["as-groups"].items())
    headers.emplace_back("Impersonate-Group", group.text());
  for (const auto& extra : user["as-user-extra"].members()) {
    for (const JsonView value : JsonView(extra.value()).items())
      headers.emplace_back("Impersonate-Extra-" + net::percent_encode(extra.key()), value.text());
  }
  // Going on without it would act with more rights than the user meant to use.
  if (user["as"].exists() && !user["as"].value().is_string())
    return Error{"`as` must be text; put it in quotes"};
  if (!user["as"].text().empty()) {
    headers.emplace_back("Impersonate-User", user["as"].text());
  } else if (!headers.empty()) {
    return Error{"impersonating a group, a UID or extra fields needs a user too; add `as` or --as"};
  }
  for (const auto& [name, value] : headers) {
    if (printable(value) != value)
      return Error{"cannot impersonate " + in_quotes(value) + ", which has a control character"};
  }
  return {};
}

Result<> set_user(Access& access, const Entry& entry, JsonView cluster) {
  const JsonView user = entry.fields;
  if (const auto set = set_impersonation(access, user); !set) return set;
  // Like kubectl, never send credentials in the clear. `kubectl proxy` adds its own.
  if (!access.server.tls) return {};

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
  if (!user["username"].text().empty())
    access.password_login = user["username"].str() + ":" + user["password"].str();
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

// A flag also displaces the other ways to say the same thing.
Entry with_flags(Entry entry, const json::object& flags) {
  if (!entry.fields.is_object()) entry.fields = json::object();
  json::object& fields = entry.fields.get_object();
  if (flags.contains("token")) fields.erase("tokenFile");
  if (flags.contains("certificate-authority")) fields.erase("insecure-skip-tls-verify");
  if (flags.contains("server")) fields.erase("tls-server-name");
  for (const auto& flag : flags) {
    fields.erase(std::string(flag.key()) + "-data");
    fields[flag.key()] = flag.value();
  }
  return entry;
}

// `name` is empty if the flags alone name the cluster.
Result<Access> from_context(const Merged& merged, const std::string& name, const Choice& choice,
                            const Environment& environment) {
  const auto context = merged.contexts.find(name);
  if (!name.empty() && context == merged.contexts.end()) {
    return Error{fmt::format("the kubeconfig has no context {}; {}", in_quotes(name), choose_from(merged))};
  }
  const JsonView fields = name.empty() ? JsonView() : JsonView(context->second.fields);
  const auto name_of = [&](const std::string& kind) {
    const std::string& flag = kind == "cluster" ? choice.cluster : choice.user;
    return flag.empty() ? fields[kind].str() : flag;
  };
  const auto in_entry = [&](const std::string& kind, const std::string& problem) {
    if (name_of(kind).empty()) return Error{problem};
    return Error{fmt::format("{} {} in the kubeconfig: {}", kind, in_quotes(name_of(kind)), problem)};
  };
  const auto entry = [&](const std::map<std::string, Entry>& entries, const std::string& kind,
                         const json::object& flags) -> Result<Entry> {
    const auto found = entries.find(name_of(kind));
    if (found != entries.end()) return with_flags(found->second, flags);
    if (name_of(kind).empty()) return with_flags({}, flags);
    const bool by_flag = name_of(kind) != fields[kind].text();
    return in_entry(kind,
                    "it is not defined; fix " + (by_flag ? "--" + kind : "the context " + in_quotes(name)));
  };

  Access access;
  if (!fields["namespace"].text().empty()) access.default_namespace = fields["namespace"].str();
  const auto cluster = entry(merged.clusters, "cluster", choice.cluster_fields);
  if (!cluster) return cluster.error();
  if (name_of("cluster").empty() && !choice.cluster_fields.contains("server")) {
    return Error{"the context " + in_quotes(name) + " names no cluster; fix it, or pass --cluster"};
  }
  const auto user = entry(merged.users, "user", choice.user_fields);
  const bool has_login = !user || !user->fields.get_object().empty();
  if (const auto set = set_cluster(access, *cluster, has_login, environment); !set) {
    return in_entry("cluster", set.error().message);
  }
  if (!user && access.server.tls) return user.error();
  if (const auto set = set_user(access, user.value_or(with_flags({}, choice.user_fields)), cluster->fields);
      !set) {
    return in_entry("user", set.error().message);
  }
  return access;
}

// The pod's service account, written as the flags that would select it.
Result<Access> in_cluster(Choice choice, const net::Address& server, const Environment& environment) {
  const fs::path account = fs::absolute(choice.service_account_dir);
  choice.cluster_fields.emplace("server", "https://" + to_string(server));
  choice.cluster_fields.emplace("certificate-authority", (account / "ca.crt").string());
  if (!choice.user_fields.contains("token")) choice.user_fields["tokenFile"] = (account / "token").string();
  auto access = from_context({}, "", choice, environment);
  if (const auto own = os::read_file(account / "namespace"); own && access)
    access->default_namespace = trim(*own);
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
  if (!context.empty() || !choice.cluster.empty() || choice.cluster_fields.contains("server")) {
    return from_context(*merged, context, choice, environment);
  }

  std::error_code error;
  const auto service = kube::service_address(variable(environment, "KUBERNETES_SERVICE_HOST"),
                                             variable(environment, "KUBERNETES_SERVICE_PORT"));
  if (service && fs::exists(choice.service_account_dir / "token", error)) {
    return in_cluster(choice, *service, environment);
  }
  if (merged->contexts.empty() && !merged->files.empty()) {
    return Error{"no context is defined in " + terminal::listing(merged->files) + "; " +
                 choose_from(*merged)};
  }
  return Error{"no cluster is selected; " + choose_from(*merged)};
}

}  // namespace hush::kubeconfig
