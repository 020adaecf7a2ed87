#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sidecar/machines/mirror.hpp"

namespace hush::machines {

// Serves Patroni's pod lists and watches from the mirror. A watch that is ended makes Patroni list, so it is
// ended only if that list can be answered here, or if the mirror has lost its own watch, as Patroni would
// have.
class Feed {
 public:
  Feed(Mirror& mirror, const Live& live) : mirror_(mirror), live_(live) {}

  // An act::Answer follows. The first selector that matches this pod starts the mirror.
  void list_wanted(Turn& turn, Id request, Labels selector);
  // Returns whether the watch is served from here. If not, it has to be passed. Either kind may get an
  // EndWatch.
  bool watch_wanted(Id watch, const Labels& selector, ResourceVersion version);
  // Returns the events that this watch has not been sent yet.
  std::vector<std::string> take_events(Id watch);
  void watch_over(Turn& turn, Id watch, bool closed_by_client);

  void advance(Turn& turn);

  // Some client, which may be a patronictl, has a watch that is served from here.
  bool watched() const;
  // When the latest list was answered, or will be at the latest.
  Instant list_due() const { return list_due_; }
  std::uint64_t ended_watches() const { return ended_; }

 private:
  struct Watcher {
    Labels selector;
    bool local = false;
    std::optional<std::uint64_t> generation;  // of the mirror, as last sent; nothing if its list is unknown
    bool fresh = true;                        // it has been sent nothing yet
  };
  struct Served {
    ResourceVersion version;
    std::uint64_t generation;
  };

  bool selector_in_use() const;
  void follow(Turn& turn, Labels selector);
  void answer_lists(Turn& turn);

  Mirror& mirror_;
  const Live& live_;
  std::map<Id, Instant> lists_;  // each with its deadline
  Instant list_due_;
  std::map<Id, Watcher> watchers_;
  std::deque<Served> served_;  // the latest lists
  bool wants_fresh_list_ = false;
  std::optional<Instant> other_selector_since_;  // only watches with another selector are open
  std::uint64_t ended_ = 0;
};

}  // namespace hush::machines
