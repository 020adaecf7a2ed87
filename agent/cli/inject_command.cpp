#include "cli/inject_command.hpp"

#include <array>
#include <iostream>
#include <memory>
#include <set>

#include <boost/algorithm/string/join.hpp>

#include "base/documents/documents.hpp"
#include "base/files.hpp"
#include "base/units.hpp"
#include "injector/inject/manifests.hpp"
#include "sidecar/probe/postgres.hpp"

namespace hush::cli {
namespace {

struct InjectOptions {
  InjectorOptions injector;
  std::vector<std::string> files;
  bool json = false;
  bool strict = false;
};

Result<std::uint16_t> parse_port(std::string_view text) {
  if (const auto port = inject::parse_port(trim(text))) return *port;
  return Error{in_quotes(text) + " is not a port; use a number from 1 to 65535"};
}

void tell(std::string_view message) {
  std::cerr << "patroni-hush inject: " << printable(message) << '\n';
}

Result<std::string> read_standard_input() {
  constexpr Bytes kLimit{64 << 20};  // as for a file
  std::string text;
  std::array<char, 1 << 16> block{};
  while (const auto size = std::cin.rdbuf()->sgetn(block.data(), block.size())) {
    text.append(block.data(), static_cast<std::size_t>(size));
    if (text.size() > kLimit.count) return Error{"standard input is past the limit of " + to_string(kLimit)};
  }
  return text;
}

Result<> read_manifests(const std::string& file, std::vector<json::value>& all,
                        inject::Surroundings& surroundings) {
  const std::string name = file == "-" ? "standard input" : file;
  const auto text = file == "-" ? read_standard_input() : os::read_file(file);
  if (!text) return text.error();
  try {
    std::vector<std::string> warnings;
    auto documents = read_documents(*text, &warnings);
    for (const std::string& warning : warnings) tell(fmt::format("warning: {}: {}", name, warning));
    inject::survey(documents, surroundings);
    std::ranges::move(documents, std::back_inserter(all));
    return {};
  } catch (const Failure& error) {
    return Error{name + ": " + error.what()};
  }
}

// Whether there were Patroni pods, and all of them got the agent.
bool report(const std::vector<inject::WorkloadReport>& reports) {
  bool any = false;
  bool all = true;
  for (const auto& [name, skipped] : reports) {
    if (skipped) tell(name + " was not injected: " + skipped->text());
    any = any || !skipped;
    all = all && (!skipped || skipped->reason == inject::SkipReason::no_patroni ||
                  skipped->reason == inject::SkipReason::opted_out);
  }
  return any && all;
}

std::string kinds_of(const std::vector<json::value>& documents) {
  std::set<std::string> kinds;
  for (const JsonView document : documents) kinds.insert(in_quotes(document["kind"].text()));
  return boost::join(kinds, ", ");
}

int run(const InjectOptions& options) {
  std::vector<std::string> errors;
  const auto config = load_injector_config(options.injector);
  if (!config) errors.push_back(config.error().message);
  if (options.files.empty()) errors.emplace_back("--filename is required: a file, or - for standard input");
  if (!errors.empty()) return report_usage_errors("inject", errors);

  std::vector<json::value> documents;
  inject::Surroundings surroundings;
  for (const std::string& file : options.files) {
    if (const auto done = read_manifests(file, documents, surroundings); !done)
      errors.push_back(done.error().message);
  }
  if (errors.empty() && documents.empty()) errors.emplace_back("the input is empty");
  for (const std::string& error : errors) tell(error);
  if (!errors.empty()) return kUsageError;

  if (!net::is_ip(config->api.host)) {
    tell("--api-ip is a name, so Patroni cannot fall back to the API server; prefer the cluster IP");
  }
  const auto reports = inject::inject_manifests(documents, *config, surroundings);
  const bool complete = report(reports);
  if (reports.empty()) {
    tell("found no Pod or pod template, only " + kinds_of(documents) +
         "; for pods that an operator makes, install the webhook");
  }
  try {
    std::cout << (options.json ? write_json(documents) : write_yaml(documents)) << std::flush;
  } catch (const Failure& error) {
    tell(error.what());
    return kUsageError;
  }
  if (!std::cout) tell("cannot write to standard output");
  return std::cout && (complete || !options.strict) ? 0 : 1;
}

}  // namespace

std::vector<Flag> injector_flags(InjectorOptions& options) {
  return {
      {"--api-ip", "IP", "The cluster IP of the Service default/kubernetes, or a name of the API server",
       into(options.api_host)},
      {"--api-port", "PORT", "Its port", into(options.api_port, parse_port), "443"},
      {"--image", "IMAGE", "The agent's image, in place of the one in --config", into(options.image)},
      {"--config", "FILE", "The injector's settings and presets, as YAML or JSON", into(options.config_file)},
  };
}

Result<inject::Config> load_injector_config(const InjectorOptions& options) {
  if (options.api_host.empty()) {
    return Error{
        "--api-ip is required; get it with: kubectl -n default get service kubernetes -o "
        "jsonpath='{.spec.clusterIP}'"};
  }
  const auto api = inject::parse_address(trim(options.api_host), options.api_port);
  if (!api) {
    return Error{"--api-ip: " + in_quotes(options.api_host) +
                 " is not an IP address or a host name; a port goes in --api-port"};
  }
  if (trim(options.image).find_first_of(" \t\r\n") != std::string_view::npos)
    return Error{"--image: " + in_quotes(options.image) + " is not an image reference"};
  const auto text =
      options.config_file.empty() ? Result<std::string>("") : os::read_file(options.config_file);
  if (!text) return text.error();
  try {
    inject::Config config = inject::parse_config(*text, *api, probe::check_dsn);
    if (!trim(options.image).empty()) config.image = trim(options.image);
    return config;
  } catch (const Failure& error) {
    return Error{printable(options.config_file + ": " + error.what())};
  }
}

Command inject_command() {
  const auto options = std::make_shared<InjectOptions>();
  const Setter add_file = [&files = options->files](std::string_view file) -> Result<> {
    files.emplace_back(file);
    return {};
  };
  std::vector<Flag> flags = {
      {"--filename", "FILE", "Manifests as YAML or JSON; - is standard input", add_file, "", 'f', true},
      {"--output", "FORMAT", "yaml or json", one_of(options->json, {{"yaml", false}, {"json", true}}), "yaml",
       'o'},
      {"--strict", "", "Exit with 1 if a Patroni pod was skipped, or none was found", into(options->strict)},
  };
  std::ranges::move(injector_flags(options->injector), std::back_inserter(flags));
  return {
      .name = "inject",
      .summary = "Print manifests with the agent added to their Patroni pods",
      .footer =
          "Example:\n  patroni-hush inject -f db.yaml --api-ip 10.96.0.1 --image IMAGE | kubectl apply -f -",
      .flags = flags,
      .run = [options] { return run(*options); }};
}

}  // namespace hush::cli
