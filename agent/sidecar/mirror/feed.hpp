#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "sidecar/metrics/counters.hpp"
#include "sidecar/mirror/mirror.hpp"
#include "sidecar/rules/absorb.hpp"
#include "sidecar/rules/settings.hpp"

namespace hush::mirror {

// Serves Patroni's pod lists and watches from the mirror. Patroni ignores an event that has no newer
// version, but it replaces its whole cache when a watch ends. So a changed overlay ends its watch.
class Feed {
 public:
  // One open watch. The gate drops it when the watch is over.
  struct Watcher {
    bool local = false;  // served from the mirror, not passed upstream
    std::string events;  // whole lines that have not been sent
    bool ended = false;
    net::Signal news;

    std::optional<std::uint64_t> edition;  // of the overlay in the client's last list
    std::optional<Instant> stale_since;
  };

  struct List {
    std::string json;
    std::uint64_t edition;
  };

  // `takes_over` if an earlier worker has served this Patroni.
  Feed(Mirror& mirror, const rules::Live& live, metrics::Counters& counters, bool takes_over);

  Task<> run();

  // Nothing if the request has to be passed. The first selector that matches this pod starts the mirror.
  Task<std::optional<List>> list(rules::Labels selector);

  // Nothing if the watch is of other pods. One that is not `local` has to be passed, and is ended when
  // the mirror can take over.
  std::shared_ptr<Watcher> watch(const rules::Labels& selector, rules::ResourceVersion version,
                                 std::optional<std::uint64_t> edition);

  // Patroni closes its own watch when it suspects that its cache is stale.
  void closed_by_client();

  // Patroni has written something, which it does at the end of an HA cycle.
  void note_cycle();
  void note_patroni_answers(bool answers) { patroni_answers_ = answers; }

  std::optional<rules::Reason> why_not_showing() const;

 private:
  bool observing() const { return live_.settings.mode != rules::Mode::hush; }
  bool watched() const;
  std::vector<std::shared_ptr<Watcher>> watchers() const;
  void deliver(const std::optional<std::string>& event);
  void end(Watcher& watcher);
  Instant end_stale_watches();

  Mirror& mirror_;
  const rules::Live& live_;
  metrics::Counters& counters_;
  bool takes_over_;
  std::vector<std::weak_ptr<Watcher>> watchers_;
  std::optional<Instant> last_served_;
  rules::RelistSchedule schedule_;
  bool patroni_answers_ = false;
};

}  // namespace hush::mirror
