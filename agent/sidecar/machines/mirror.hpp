#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sidecar/machines/live.hpp"
#include "sidecar/machines/members.hpp"
#include "sidecar/machines/turn.hpp"

namespace hush::machines {

// Keeps Members in step with the API server, by one list-and-watch. It makes before it breaks: a doubt is
// settled in the background, and a watch that is open stays open until its replacement is.
class Mirror {
 public:
  // How long the cause of a failure is likely to last, which decides when the mirror lists again.
  enum class Setback {
    passing,     // Patroni's own list would have failed too
    unreadable,  // the API server has answered, and only the agent has no use for the answer
    too_large,
  };

  Mirror(Pod own, const Live& live) : live_(live), outside_(std::move(own)) {}

  // Starts on the pods that `selector` matches, in place of any others.
  void follow(Turn& turn, Labels selector);

  void listed(Turn& turn, Id list, std::vector<Pod> pods, ResourceVersion version);
  void list_failed(Turn& turn, Id list, const std::string& cause, Setback setback = Setback::passing);
  void watch_opened(Turn& turn, Id watch);
  void watch_event(Id watch, Pod pod, bool removed);
  void watch_bookmark(Id watch, ResourceVersion version);
  // Also reports a watch that never opened. A watch has `expired` if the API server's history no longer
  // reaches back to it.
  void watch_ended(Turn& turn, Id watch, bool expired, const std::string& cause,
                   Setback setback = Setback::passing);
  void pod_read(Turn& turn, Pod pod);
  void read_failed(Turn& turn, const std::string& name, bool gone);
  // The own pod, as the reply to a request that was sent while the mirror held version `before` of it.
  void replied(Turn& turn, Pod pod, ResourceVersion before);

  // The watch may have gone silent, so it is replaced. A list that is in flight serves for that.
  void doubt_watch(Turn& turn);
  // That pod may have changed, so it is read.
  void doubt_pod(Turn& turn, const std::string& name);

  // Changes to the overlay, which Members describes.
  void lay(const Pod& pod, std::string status) { members_.lay(pod, std::move(status)); }
  void lift(std::string_view name, ResourceVersion from = {}) { members_.lift(name, from); }
  void tag_own_pod(std::string value) { members_.tag(outside_.name, std::move(value)); }

  void advance(Turn& turn);

  const std::optional<Labels>& selector() const { return selector_; }
  // The mirror has listed, and its watch is open or has only just broken.
  bool up() const { return up_; }
  // The mirror is up, and this pod is among its pods.
  bool live() const { return up_ && own() != nullptr; }
  // The first list and watch have neither worked nor failed yet.
  bool on_first_try() const { return !ever_up_ && trouble_.empty(); }
  // The last list was larger than the agent can read.
  bool too_large() const { return too_large_; }
  // A list is in flight, or the watch that follows it is being opened.
  bool listing() const { return list_ != 0 || (opening_ != 0 && after_list_); }
  // Since when the mirror may be wrong about the own pod.
  std::optional<Instant> doubted_since() const;
  // How far the list and the watch have come.
  ResourceVersion version() const { return version_; }

  const Members& members() const { return members_; }
  const Pod* own() const;
  // The own pod as last seen, in the mirror or outside it.
  const Pod& self() const { return own() != nullptr ? *own() : outside_; }

 private:
  struct Reading {
    Instant since;
    Instant due;
    std::optional<ResourceVersion> before;  // while it is in flight: what the mirror held when it was sent
    bool again = false;
  };

  void doubt_history(Turn& turn);
  void open_watch(Turn& turn, bool after_list);
  void close(Turn& turn, Id& watch);
  void failed(Turn& turn, const std::string& cause, Setback setback);
  void send_due_requests(Turn& turn);

  const Live& live_;
  Pod outside_;
  std::optional<Labels> selector_;
  Members members_;
  ResourceVersion version_;
  ResourceVersion highest_;  // of all that has been seen, replies included
  ResourceVersion highest_before_list_;

  Id last_id_ = 0;
  Id list_ = 0;
  Id opening_ = 0;
  Id watch_ = 0;
  bool after_list_ = false;  // the watch that is being opened follows a list, and is no mere resumption
  bool up_ = false;
  bool ever_up_ = false;
  Instant watch_changed_;  // when it last opened or broke

  std::optional<Instant> doubted_;
  bool list_again_ = false;
  bool too_large_ = false;
  Instant next_list_;
  Duration pause_{};
  std::map<std::string, Reading> readings_;
  std::string trouble_;
};

}  // namespace hush::machines
