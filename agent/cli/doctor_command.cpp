#include <memory>

#include <unistd.h>

#include "cli/commands.hpp"
#include "cli/inject_command.hpp"
#include "cli/tool_flags.hpp"
#include "tools/doctor/api_address.hpp"
#include "tools/doctor/checks.hpp"
#include "tools/doctor/gather.hpp"

namespace hush::cli {
namespace {

struct DoctorOptions {
  ToolOptions tool;
  InjectorOptions injector;
  std::string cluster;
  bool preflight = false;
  // Long enough for two writes at Patroni's default loop_wait.
  Duration watch_length = 21s;
};

// Nothing that is injected here ever runs, so any address will do if the real one cannot be read.
Task<> look_up_api_address(cluster::Session& session, InjectorOptions& injector) {
  const auto service = co_await doctor::read_api_service(session);
  const JsonView spec = service ? JsonView(*service)["spec"] : JsonView();
  injector.api_host = service ? spec["clusterIP"].str() : "10.96.0.1";
  if (const auto port = spec["ports"].find("name", "https")["port"].integer())
    injector.api_port = static_cast<std::uint16_t>(*port);
}

Task<int> run(cluster::Session& session, const DoctorOptions& options) {
  InjectorOptions injector = options.injector;
  const bool is_given =
      !injector.api_host.empty() || !injector.image.empty() || !injector.config_file.empty();
  if (injector.api_host.empty()) co_await look_up_api_address(session, injector);
  const auto config = load_injector_config(injector);
  if (!config) throw advice(config.error().message);

  snapshot::Reader reader(session, &*config);
  std::vector<doctor::Check> checks;
  if (options.preflight) {
    const doctor::Facts facts = co_await doctor::read_clusters(reader, *config, options.cluster);
    checks = co_await doctor::preflight(reader, facts, is_given);
  } else {
    doctor::Facts facts = co_await doctor::gather(reader, *config, options.cluster, options.watch_length);
    if (!options.injector.image.empty()) facts.image = options.injector.image;
    checks = doctor::check_databases(facts);
    std::ranges::move(doctor::check_installation(facts), std::back_inserter(checks));
    std::ranges::move(doctor::check_agents(facts), std::back_inserter(checks));
  }
  print(options.tool.json ? as_data(doctor::to_json(checks), options.tool)
                          : doctor::to_text(checks, terminal::Style::of(STDOUT_FILENO)));
  co_return doctor::exit_code(checks);
}

}  // namespace

Command doctor_command() {
  const auto options = std::make_shared<DoctorOptions>();
  std::vector<Flag> flags{
      {"CLUSTER", "CLUSTER", "Only this Patroni cluster (its scope)", into(options->cluster)},
      {"--preflight", "", "Before installing: check that each Patroni pod would be admitted with an agent",
       into(options->preflight)},
      {"--for", "DURATION", "How long to watch the pods for writes", at_least(1s, options->watch_length),
       "21s"},
      field_selector_flag(options->tool)};
  std::ranges::move(injector_flags(options->injector), std::back_inserter(flags));
  return {
      .name = "doctor",
      .summary = "Check the databases and the installation, and say how to fix it",
      .footer =
          "It changes nothing. --image and --config tell --preflight what the chart will inject; the API's\n"
          "address is looked up unless --api-ip gives it.\n\n"
          "Exit code: 0 if no check failed, 1 if one did, 3 if a check could not be made.",
      .flags = with_tool_flags(std::move(flags), options->tool),
      .run = [options] {
        return cluster::run(options->tool.scope,
                            [&](cluster::Session& session) { return run(session, *options); });
      }};
}

}  // namespace hush::cli
