#include "tools/snapshot/delays.hpp"

#include <algorithm>

#include "tools/database/server.hpp"
#include "tools/snapshot/assess.hpp"

namespace hush::snapshot {

Task<> Delays::ask(cluster::Session& session, Cluster& cluster, const Cluster* earlier) {
  constexpr Duration kMemory = 5min;
  const std::vector<Finding> findings = assess(cluster, {.earlier = earlier});
  for (Member& member : cluster.members) {
    const auto may_be_a_delay = [&](const Finding& each) {
      return each.member == member.name && !each.secondary &&
             (each.fault == Fault::behind || each.fault == Fault::not_streaming ||
              each.fault == Fault::wrong_timeline ||
              (each.fault == Fault::not_ready && member.answer && !member.answer->leads()));
    };
    if (member.delayed || std::ranges::none_of(findings, may_be_a_delay)) continue;
    Answer& known = answers_[member.pod->uid];
    if (known.good_until < Clock::now()) {
      const database::Server server =
          co_await database::inspect(session, member.pod->name_space, member.name, member.pod->patroni.name);
      known = {.good_until = Clock::now() + kMemory};
      if (server.answer) known.delayed = server.answer->delays_replay;
    }
    member.delayed = known.delayed;
  }
}

}  // namespace hush::snapshot
