#include "cli/doctor_command.hpp"

#include <memory>

#include <unistd.h>

#include "cli/inject_command.hpp"
#include "cli/tool_flags.hpp"
#include "tools/doctor/agent_checks.hpp"
#include "tools/doctor/gather.hpp"
#include "tools/doctor/installation_checks.hpp"
#include "tools/doctor/preflight.hpp"

namespace hush::cli {
namespace {

struct DoctorOptions {
  ToolOptions tool;
  InjectorOptions injector;
  bool preflight = false;
  // Long enough for two writes at Patroni's default loop_wait.
  Duration watch_length = 21s;
};

// Nothing that is injected here ever runs, so any address will do if the real one cannot be read.
Task<std::string> api_address(cluster::Session& session) {
  try {
    const std::string path = kube::path("v1", "default", "services", "kubernetes");
    const boost::json::value service = co_await session.get(path);
    co_return JsonView(service)["spec"]["clusterIP"].str();
  } catch (const Failure& error) {
    if (!error.refused()) throw;
    co_return "10.96.0.1";
  }
}

Task<int> run(cluster::Session& session, const DoctorOptions& options) {
  InjectorOptions injector = options.injector;
  if (injector.api_host.empty()) injector.api_host = co_await api_address(session);
  const auto config = load_injector_config(injector);
  if (!config) throw advice(config.error().message);

  std::vector<doctor::Check> checks;
  if (options.preflight) {
    checks = co_await doctor::preflight(session, *config);
  } else {
    doctor::Facts facts = co_await doctor::gather(session, *config, options.watch_length);
    if (!options.injector.image.empty()) facts.image = options.injector.image;
    checks = doctor::check_installation(facts);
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
      {"--preflight", "", "Before installing: check that each Patroni pod would be admitted with an agent",
       into(options->preflight)},
      {"--for", "DURATION", "How long to watch the pods for writes", at_least(1s, options->watch_length),
       "21s"},
      field_selector_flag(options->tool)};
  std::ranges::move(injector_flags(options->injector), std::back_inserter(flags));
  return {
      .name = "doctor",
      .summary = "Check an installation from end to end, and say how to fix it",
      .footer =
          "It changes nothing. --image and --config tell --preflight what the chart will inject; the API's\n"
          "address is looked up unless --api-ip gives it.\n\n"
          "Exit code: 0 if all is well, 1 if not, 3 if a check could not be made.",
      .flags = with_tool_flags(std::move(flags), options->tool),
      .run = [options] {
        return cluster::run(options->tool.scope,
                            [&](cluster::Session& session) { return run(session, *options); });
      }};
}

}  // namespace hush::cli
