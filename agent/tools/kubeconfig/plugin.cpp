#include "tools/kubeconfig/plugin.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>
#include <vector>

#include <boost/json/serialize.hpp>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace hush::kubeconfig {
namespace {

namespace json = boost::json;

constexpr std::size_t kLargestOutput = std::size_t{1} << 20;

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

Result<pid_t> start(const Plugin& plugin, const Environment& environment, bool interactive, int output) {
  std::vector<std::string> words = plugin.arguments;
  words.insert(words.begin(), plugin.command);
  std::vector<std::string> variables;
  for (const auto& [name, value] : environment) variables.emplace_back(name).append("=").append(value);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  if (!interactive) posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  pid_t child = 0;
  const int error = posix_spawnp(&child, plugin.command.c_str(), &actions, nullptr, pointers_to(words).data(),
                                 pointers_to(variables).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error == 0) return child;
  if (error != ENOENT) return Error{"cannot be run: " + std::generic_category().message(error)};
  std::string hint(trim(plugin.install_hint));
  std::ranges::replace(hint, '\n', ' ');
  return Error{"is not installed; " + (hint.empty() ? "install it, or add its folder to PATH" : hint)};
}

Result<std::string> output_of(const Plugin& plugin, const Environment& environment, bool interactive) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return os::errno_error("cannot be run");
  const os::Descriptor reading(ends[0]);
  os::Descriptor writing(ends[1]);
  const auto child = start(plugin, environment, interactive, writing.get());
  if (!child) return child.error();
  writing = os::Descriptor();

  std::string output;
  std::array<char, 4096> buffer{};
  while (output.size() <= kLargestOutput) {
    const ssize_t got = read(reading.get(), buffer.data(), buffer.size());
    if (got == 0 || (got < 0 && errno != EINTR)) break;
    if (got > 0) output.append(buffer.data(), static_cast<std::size_t>(got));
  }
  if (output.size() > kLargestOutput) kill(*child, SIGKILL);
  int status = 0;
  while (waitpid(*child, &status, 0) < 0 && errno == EINTR) {
  }
  if (output.size() > kLargestOutput) return Error{"prints far more than a credential"};
  if (status != 0) return Error{"failed; log in again, and check that kubectl works"};
  return output;
}

// The output is never quoted in an error: it may hold a token.
Result<Credential> read_credential(const std::string& output) {
  const json::value parsed = parse_json(trim(output));
  const JsonView status = JsonView(parsed)["status"];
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
