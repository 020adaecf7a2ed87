#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <boost/json/value.hpp>

#include "base/result.hpp"
#include "net/address.hpp"
#include "net/http.hpp"
#include "net/tls.hpp"

namespace hush::kubeconfig {

using Environment = std::map<std::string, std::string, std::less<>>;

Environment process_environment();

// The value of a variable, or "".
std::string variable(const Environment& environment, std::string_view name);

// A program that prints credentials, such as `aws eks get-token`.
struct Plugin {
  std::string command;
  std::vector<std::string> arguments;
  Environment environment;  // in addition to ours
  std::string api_version;
  std::string interactive_mode;
  std::string install_hint;
  boost::json::value cluster;  // null unless it asks to be told
};

struct Proxy {
  net::Url url;
  bool socks = false;
};

// How to reach one cluster as one user.
struct Access {
  net::Url server;
  std::string server_name;
  std::optional<Proxy> proxy;
  net::Trust trust;

  std::string token;
  std::filesystem::path token_file;  // read anew for each request, because it rotates
  std::optional<Plugin> plugin;
  std::string password_login;  // "user:password"
  net::Headers impersonation;

  std::string default_namespace = "default";
};

// What the command line says.
struct Choice {
  std::string kubeconfig;
  std::string context;
  // In place of those that the context names.
  std::string cluster;
  std::string user;
  // Laid over their entries, under the kubeconfig's names for the fields. Paths are absolute.
  boost::json::object cluster_fields;
  boost::json::object user_fields;
  std::filesystem::path service_account_dir = "/var/run/secrets/kubernetes.io/serviceaccount";
};

// By kubectl's rules: --kubeconfig, or else the files in KUBECONFIG, or else ~/.kube/config; and if those
// name no cluster, the service account of the pod that we run in.
Result<Access> find_access(const Choice& choice, const Environment& environment);

}  // namespace hush::kubeconfig
