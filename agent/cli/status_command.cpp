#include <iostream>
#include <memory>

#include <unistd.h>

#include "cli/commands.hpp"
#include "cli/tool_flags.hpp"
#include "tools/cluster/follower.hpp"
#include "tools/snapshot/reader.hpp"
#include "tools/status/listing.hpp"

namespace hush::cli {
namespace {

using snapshot::Reader;
using snapshot::Snapshot;

constexpr Duration kRedraw = 1s;
constexpr Duration kAskAgain = 10s;

struct StatusOptions {
  ToolOptions tool;
  std::string cluster;
  bool watch = false;
  status::Layout layout;
};

std::string render(const Snapshot& snapshot, const cluster::Session& session, const StatusOptions& options) {
  const std::vector<status::Row> members = status::rows_of(snapshot, std::chrono::system_clock::now());
  status::Layout layout = options.layout;
  layout.with_namespace = options.tool.scope.all_namespaces;
  layout.wide = options.tool.wide;
  if (options.tool.json) return as_data(status::to_json(members, layout), options.tool);
  if (members.empty() && snapshot.strays.empty() && !layout.only_rows)
    return "No agent reports " + printable(session.where()) + ". Try -A, or `patroni-hush doctor`.\n";
  return status::to_text(members, snapshot.strays, layout, terminal::Style::of(STDOUT_FILENO));
}

// What is shown, less the ages, which some remarks have too.
boost::json::value without_ages(const Snapshot& snapshot) {
  std::vector<status::Row> members = status::rows_of(snapshot, std::chrono::system_clock::now());
  for (status::Row& member : members) {
    member.age = 0s;
    for (std::string& remark : member.remarks)
      remark.erase(std::min(remark.find_first_of("0123456789"), remark.size()));
  }
  return status::to_json(members, {});
}

void carry_answers(const Snapshot& from, Snapshot& to) {
  std::map<std::string, const snapshot::Member*> asked;
  for (const snapshot::Cluster& cluster : from.clusters) {
    for (const snapshot::Member& member : cluster.members) {
      if (member.pod) asked[member.pod->uid] = &member;
    }
  }
  for (snapshot::Cluster& cluster : to.clusters) {
    for (snapshot::Member& member : cluster.members) {
      const auto before = member.pod ? asked.find(member.pod->uid) : asked.end();
      if (before == asked.end()) continue;
      member.listed_lag = before->second->listed_lag;
      member.answer = before->second->answer;
    }
  }
}

// A terminal is redrawn in place. Anything else gets a new table when more than the ages have changed.
Task<> keep_showing(Reader& reader, Snapshot snapshot, const StatusOptions& options) {
  cluster::Interrupt interrupt;
  co_await interrupt.arm();
  co_await reader.follow();
  const bool in_place = !options.tool.json && terminal::is_terminal(STDOUT_FILENO);
  const std::string between = options.tool.yaml ? "---\n" : (options.tool.json ? "" : "\n");
  boost::json::value shown;
  for (Instant asked = Clock::now();;) {
    if (in_place) {
      print(terminal::whole_screen(render(snapshot, reader.session(), options) +
                                   (reader.reconnecting() ? "\nReconnecting.\n" : "")));
    } else if (boost::json::value state = without_ages(snapshot); state != shown) {
      print((shown.is_null() ? "" : between) + render(snapshot, reader.session(), options));
      shown = std::move(state);
    }
    const bool going = co_await interrupt.sleep_until(Clock::now() + kRedraw);
    if (!going) break;

    Snapshot next = reader.latest();
    // While nothing arrives, every lock would seem to expire.
    if (reader.reconnecting()) continue;
    next.keep_only(options.cluster);
    if (Clock::now() > asked + kAskAgain) {
      co_await reader.ask_patroni(next.clusters, Reader::Ask::leader);
      asked = Clock::now();
    } else {
      carry_answers(snapshot, next);
    }
    co_await reader.ask_about_delays(next.clusters);
    snapshot = std::move(next);
  }
}

Task<int> run(cluster::Session& session, const StatusOptions& options) {
  Reader reader(session);
  Snapshot snapshot = co_await reader.read();
  const bool found_none = snapshot.clusters.empty() && snapshot.orphans.empty();
  for (const char* resource : {"reports", "pods", "statefulsets", "locks"}) {
    const auto why = snapshot.unread.find(resource);
    if (why == snapshot.unread.end()) continue;
    if (found_none && why->first != "statefulsets") throw advice(why->second);
    std::cerr << "patroni-hush: the list may be incomplete: " << printable(why->second) << '\n';
    break;
  }
  snapshot.keep_only(options.cluster);
  co_await reader.ask_patroni(snapshot.clusters, Reader::Ask::leader);
  co_await reader.ask_about_delays(snapshot.clusters);
  if (options.watch) {
    co_await keep_showing(reader, std::move(snapshot), options);
    co_return 0;
  }
  if (snapshot.clusters.empty() && snapshot.orphans.empty() && !options.cluster.empty())
    throw snapshot::no_such_cluster(options.cluster, session);
  print(render(snapshot, session, options));
  co_return 0;
}

}  // namespace

Command status_command() {
  const auto options = std::make_shared<StatusOptions>();
  return {
      .name = "status",
      .summary = "List members with their role and lag, and whether they are hushed",
      .footer =
          "It reads the pods, Patroni's objects and the agents' reports, and asks one Patroni in each "
          "cluster\n"
          "for the lag. -l and --field-selector select pods.\n\n"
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
