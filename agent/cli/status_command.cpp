#include "cli/status_command.hpp"

#include <iostream>
#include <memory>

#include <unistd.h>

#include "cli/tool_flags.hpp"
#include "tools/status/fleet.hpp"
#include "tools/status/listing.hpp"

namespace hush::cli {
namespace {

using status::Member;

constexpr Duration kRedraw = 500ms;
constexpr Duration kAskAgain = 10s;

struct StatusOptions {
  ToolOptions tool;
  std::string cluster;
  bool watch = false;
  status::Layout layout;
};

std::vector<Member> selected(const status::Fleet& fleet, const StatusOptions& options) {
  std::vector<Member> members = fleet.members(std::chrono::system_clock::now());
  if (!options.cluster.empty()) {
    std::erase_if(members, [&](const Member& member) { return member.cluster != options.cluster; });
  }
  return members;
}

std::string render(const std::vector<Member>& members, const cluster::Session& session,
                   const StatusOptions& options) {
  const auto now = std::chrono::system_clock::now();
  status::Layout layout = options.layout;
  layout.with_namespace = options.tool.scope.all_namespaces;
  layout.wide = options.tool.wide;
  if (options.tool.json) return as_data(status::to_json(members, now, layout), options.tool);
  if (members.empty() && !layout.only_rows) {
    return "No agent reports " + printable(session.where()) + ". Try -A, or `patroni-hush doctor`.\n";
  }
  return status::to_text(members, now, layout, terminal::Style::of(STDOUT_FILENO));
}

// A terminal is redrawn in place. Anything else gets a new table when more than the ages have changed.
Task<> keep_showing(status::Fleet& fleet, const cluster::Session& session, const StatusOptions& options) {
  cluster::Interrupt interrupt;
  co_await interrupt.arm();
  co_await fleet.follow();
  const bool in_place = !options.tool.json && terminal::is_terminal(STDOUT_FILENO);
  std::optional<std::vector<std::pair<Member, bool>>> shown;
  Instant asked = Clock::now();
  for (bool going = true; going;) {
    if (Clock::now() > asked + kAskAgain) {
      co_await fleet.ask_old_patronis();
      asked = Clock::now();
    }
    if (!fleet.problem().empty()) throw advice(fleet.problem());
    const std::vector<Member> members = selected(fleet, options);
    std::vector<std::pair<Member, bool>> state;
    state.reserve(members.size());
    for (const Member& member : members)
      state.emplace_back(member, member.stale(std::chrono::system_clock::now()));

    if (in_place) {
      print(terminal::whole_screen(render(members, session, options) +
                                   (fleet.reconnecting() ? "\nReconnecting.\n" : "")));
    } else if (state != shown) {
      const std::string between = options.tool.yaml ? "---\n" : (options.tool.json ? "" : "\n");
      print((shown ? between : "") + render(members, session, options));
    }
    shown = std::move(state);
    going = co_await interrupt.sleep_until(Clock::now() + kRedraw);
  }
}

Task<int> run(cluster::Session& session, const StatusOptions& options) {
  status::Fleet fleet(session);
  co_await fleet.load();
  co_await fleet.ask_old_patronis();
  if (!fleet.warning().empty()) {
    std::cerr << "patroni-hush: the list may be incomplete: " << printable(fleet.warning()) << '\n';
  }
  if (options.watch) {
    co_await keep_showing(fleet, session, options);
    co_return 0;
  }
  const std::vector<Member> members = selected(fleet, options);
  if (members.empty() && !options.cluster.empty()) {
    throw advice("no member of " + in_quotes(options.cluster) + " was found " + session.where() +
                 "; `patroni-hush status -A` lists the clusters");
  }
  print(render(members, session, options));
  co_return 0;
}

}  // namespace

Command status_command() {
  const auto options = std::make_shared<StatusOptions>();
  return {
      .name = "status",
      .summary = "List members with their role and lag, and whether they are hushed",
      .footer =
          "It reads the pods, their StatefulSets and the agents' reports. -l and --field-selector select "
          "pods.\n\n"
          "Examples:\n"
          "  patroni-hush status -A --problems\n"
          "  patroni-hush status main -n db --watch",
      .flags = with_tool_flags(
          {{"CLUSTER", "CLUSTER", "Only this Patroni cluster (its scope)", into(options->cluster)},
           {"--watch", "", "Keep the list up to date until Ctrl-C", into(options->watch), "", 'w'},
           {"--problems", "", "List only the members with a problem", into(options->layout.only_problems)},
           {"--no-headers", "", "Print only the table's rows", into(options->layout.only_rows)},
           field_selector_flag(options->tool)},
          options->tool),
      .run = [options] {
        return cluster::run(options->tool.scope,
                            [&](cluster::Session& session) { return run(session, *options); });
      }};
}

}  // namespace hush::cli
