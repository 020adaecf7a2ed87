#include <array>
#include <ctime>
#include <iostream>
#include <memory>

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <unistd.h>

#include "cli/commands.hpp"
#include "cli/tool_flags.hpp"
#include "tools/cluster/requests.hpp"
#include "tools/rollout/fleet.hpp"

namespace hush::cli {
namespace {

using terminal::Style;

constexpr std::size_t kMostParallel = 100;
constexpr std::size_t kMostClusters = 1'000'000;

struct RolloutOptions {
  ToolOptions tool;
  std::string cluster;
  rollout::Goal goal;
  rollout::Pace pace;
  bool dry_run = false;
  bool yes = false;
};

Setter up_to(std::size_t most, std::size_t& target) {
  return into(target, [most](std::string_view text) -> Result<std::size_t> {
    const auto number = parse_integer<std::size_t>(trim(text));
    if (number && *number >= 1 && *number <= most) return *number;
    return Error{fmt::format("{} is not a number from 1 to {}", in_quotes(text), most)};
  });
}

Setter cost_names(std::set<rollout::CostKind>& target) {
  return [&target](std::string_view text) -> Result<> {
    for (const std::string_view name : split(text, ',')) {
      const auto* found = std::ranges::find(rollout::kCostNames, trim(name));
      if (found == rollout::kCostNames.end())
        return Error{
            fmt::format("{} is not a cost; use {}", in_quotes(name), fmt::join(rollout::kCostNames, ", "))};
      target.insert(static_cast<rollout::CostKind>(found - rollout::kCostNames.begin()));
    }
    return {};
  };
}

// The image of the pod that this command runs in, whose name is its host name.
Task<std::string> own_image(cluster::Session& session) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  const auto pod = co_await cluster::get_if_exists(
      session, kube::path("v1", session.default_namespace(), "pods", host.data()));
  const auto containers = JsonView(pod)["spec"]["containers"];
  const JsonView named = containers.find("name", "rollout");
  if (containers.items().empty()) throw advice("--expect-image=own works only in a pod; name the image");
  co_return (named.exists() ? named : JsonView(containers.items().front()))["image"].str();
}

void tell_of_cluster(const rollout::Identity& cluster, std::string_view text) {
  const std::string about = cluster.name.empty() ? "" : cluster.qualified_name() + ": ";
  std::cerr << fmt::format("{:%T} {}{}\n", fmt::localtime(std::time(nullptr)), printable(about),
                           printable(text));
}

void ask_to_go_ahead() {
  if (isatty(STDIN_FILENO) == 0)
    throw advice("nothing was changed: there is no terminal to ask on; add --yes");
  std::cerr << "\nGo ahead? [y/N] " << std::flush;
  std::string answer;
  std::getline(std::cin, answer);
  const std::string_view word = trim(answer);
  if (word != "y" && word != "Y" && word != "yes") throw advice("nothing was changed");
}

Task<int> run(cluster::Session& session, const RolloutOptions& options) {
  rollout::Goal goal = options.goal;
  goal.previews = options.dry_run;
  if (goal.image == "own") goal.image = co_await own_image(session);
  rollout::Context context{.session = session, .goal = goal, .tell = tell_of_cluster};
  rollout::Summary summary = co_await rollout::survey(context, options.pace, options.cluster);
  const bool acts = summary.has_work() && !options.dry_run;
  const bool as_data = options.tool.json;
  if (summary.clusters.empty() && !summary.has_work()) {
    std::cerr << "patroni-hush: no Patroni cluster " << printable(session.where()) << '\n';
  } else if (!as_data) {
    print(rollout::plan_text(summary, Style::of(STDOUT_FILENO)));
  } else if (acts) {
    std::cerr << rollout::plan_text(summary, Style::of(STDERR_FILENO));
  }

  if (acts) {
    if (!options.yes) ask_to_go_ahead();
    std::cerr << '\n';
    co_await rollout::carry_out(context, summary, options.pace, options.cluster);
    if (!as_data) print('\n' + rollout::outcome_text(summary, Style::of(STDOUT_FILENO)));
  }
  if (as_data) print(cli::as_data(rollout::to_json(summary), options.tool));
  co_return rollout::exit_code(summary);
}

}  // namespace

Command rollout_command() {
  const auto options = std::make_shared<RolloutOptions>();
  rollout::Goal& goal = options->goal;
  return {
      .name = "rollout",
      .summary = "Bring the agent into running clusters, upgrade it, or take it out",
      .footer =
          "It brings every opted-in cluster to what the installed webhook would inject now. New settings\n"
          "and a new image go in place. For any other change it asks the database what that would cost,\n"
          "replaces the replicas one by one, switches over, and replaces the old primary. It keeps no\n"
          "state: after an interruption, run it again.\n\n"
          "Examples:\n"
          "  patroni-hush rollout -A --dry-run\n"
          "  patroni-hush rollout main -n db --accept replication-client\n"
          "  patroni-hush rollout -A --in-place-only --yes\n"
          "  patroni-hush rollout -A --max-clusters 10 --pause 2m --keep-going\n"
          "  patroni-hush rollout -A --remove --parallel 4 --yes\n\n"
          "Exit code: 0 if every cluster is done, 1 if one was skipped or failed, 130 after Ctrl-C.",
      .flags = with_tool_flags(
          {{"CLUSTER", "CLUSTER", "Only this Patroni cluster (its scope)", into(options->cluster)},
           {"--dry-run", "", "Print the plan, also before opting in, and change nothing",
            into(options->dry_run)},
           {"--yes", "", "Do not ask before acting", into(options->yes), "", 'y'},
           {"--accept", "NAME", "Accept a cost that the plan names; --yes accepts none",
            cost_names(goal.accepted), "", 0, true},
           {"--in-place-only", "", "Replace no pod, and list what is left for later",
            into(goal.in_place_only)},
           {"--remove", "", "Take the agent and its Leases out of clusters that have opted out",
            into(goal.limits.removing)},
           {"--parallel", "N", "How many clusters to work on at a time",
            up_to(kMostParallel, options->pace.parallel), "1"},
           {"--max-clusters", "N", "Change at most this many clusters, and leave the rest for another run",
            up_to(kMostClusters, options->pace.max_clusters), "all"},
           {"--pause", "DURATION", "How long to wait after one cluster before starting the next",
            at_least(0s, options->pace.pause), "0s"},
           {"--keep-going", "", "Go on to the other clusters after one has failed",
            into(options->pace.keep_going)},
           {"--allow-downtime", "", "Also replace a member that its cluster cannot do without",
            into(goal.allow_downtime)},
           {"--expect-image", "IMAGE",
            "Wait until the webhook injects this image and no other; in a pod, `own` names its image",
            into(goal.image)},
           {"--max-lag", "SIZE", "How far behind a replica that has caught up may be",
            into(goal.limits.max_lag, parse_size), "16MiB"},
           {"--timeout", "DURATION", "How long to wait for each step", at_least(1s, goal.limits.timeout),
            "10m"}},
          options->tool),
      .run = [options] {
        return cluster::run(options->tool.scope,
                            [&](cluster::Session& session) { return run(session, *options); });
      }};
}

}  // namespace hush::cli
