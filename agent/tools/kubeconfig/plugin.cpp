#include "tools/kubeconfig/plugin.hpp"

#include <algorithm>

#include <boost/json/serialize.hpp>
#include <boost/process/args.hpp>
#include <boost/process/child.hpp>
#include <boost/process/env.hpp>
#include <boost/process/exe.hpp>
#include <boost/process/io.hpp>
#include <boost/process/search_path.hpp>
#include <unistd.h>

#include "base/documents/documents.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace hush::kubeconfig {
namespace {

namespace json = boost::json;
namespace process = boost::process;

constexpr std::size_t kLargestOutput = std::size_t{1} << 20;

Result<std::string> output_of(const Plugin& plugin, const Environment& environment, bool interactive) try {
  const bool is_path = plugin.command.find('/') != std::string::npos;
  const auto program = is_path ? std::filesystem::path(plugin.command) : process::search_path(plugin.command);
  if (!std::filesystem::exists(program)) {
    std::string hint(trim(plugin.install_hint));
    std::ranges::replace(hint, '\n', ' ');
    return Error{"is not installed; " + (hint.empty() ? "install it, or add its folder to PATH" : hint)};
  }
  process::environment variables;
  for (const auto& [name, value] : environment) variables[name] = value;

  process::ipstream pipe;
  const auto start = [&](auto&&... input) {
    return process::child(process::exe(program.string()), process::args(plugin.arguments), variables,
                          process::std_out > pipe, input...);
  };
  process::child child = interactive ? start() : start(process::std_in < process::null);
  std::string output(kLargestOutput, '\0');
  output.resize(static_cast<std::size_t>(pipe.read(output.data(), kLargestOutput).gcount()));
  if (output.size() == kLargestOutput) return Error{"prints far more than a credential"};
  child.wait();
  if (child.exit_code() != 0) return Error{"failed; log in again, and check that kubectl works"};
  return output;
} catch (const std::runtime_error& error) {
  return Error{std::string("cannot be run: ") + error.what()};
}

// The output is never quoted in an error: it may hold a token.
Result<Credential> read_credential(const std::string& output) {
  std::vector<json::value> documents;
  try {
    documents = read_documents(output);
  } catch (const Failure&) {
    return Error{"printed something that is neither JSON nor YAML; check that kubectl works"};
  }
  const JsonView status = documents.empty() ? JsonView() : JsonView(documents.front())["status"];
  Credential credential{.token = status["token"].str(), .expiry = status["expirationTimestamp"].time()};
  if (!status["clientCertificateData"].text().empty()) {
    credential.identity = net::Identity{status["clientCertificateData"].str(), status["clientKeyData"].str()};
  }
  if (credential.token.empty() && !credential.identity) {
    return Error{"printed no ExecCredential with a token or a certificate; check that kubectl works"};
  }
  return credential;
}

}  // namespace

Result<Credential> run_plugin(const Plugin& plugin, Environment environment) {
  const auto failure = [&](const std::string& problem) {
    return Error{"the credential plugin " + in_quotes(plugin.command) + " " + problem};
  };
  const bool interactive = plugin.interactive_mode != "Never" && isatty(STDIN_FILENO) == 1;
  if (plugin.interactive_mode == "Always" && !interactive)
    return failure("needs a terminal; run this in one");

  json::object spec{{"interactive", interactive}};
  if (!plugin.cluster.is_null()) spec["cluster"] = plugin.cluster;
  const json::object request{{"apiVersion", plugin.api_version}, {"kind", "ExecCredential"}, {"spec", spec}};
  for (const auto& [name, value] : plugin.environment) environment[name] = value;
  environment["KUBERNETES_EXEC_INFO"] = json::serialize(request);

  const auto output = output_of(plugin, environment, interactive);
  if (!output) return failure(output.error().message);
  auto credential = read_credential(*output);
  if (!credential) return failure(credential.error().message);
  return credential;
}

}  // namespace hush::kubeconfig
