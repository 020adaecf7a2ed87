#pragma once

#include <deque>
#include <optional>
#include <string>

#include "sidecar/machines/feed.hpp"
#include "sidecar/machines/reason.hpp"

namespace hush::machines {

// Knows whether the Patroni daemon sees the overlay. A watch proves nothing, because patronictl looks the
// same. So once there is cause for suspicion, the daemon has to show, in its own GET /cluster, a tag that
// only the mirror's events carry.
class BypassDetector {
 public:
  enum class Probe { answered, port_closed, failed };

  // A Patroni that starts after the worker can only come to the gate. One that ran before may be anywhere.
  BypassDetector(Mirror& mirror, const Feed& feed, const Live& live, Instant now);

  void probed(Turn& turn, Probe outcome);
  void status_came_through_gate(Turn& turn);
  // The gate or the agent is about to write this status, so it is no sign of a bypass.
  void expect_status(std::string status);
  // `tag_shown` is nothing if Patroni could not be asked.
  void proof(Turn& turn, std::optional<bool> tag_shown);

  void advance(Turn& turn);

  // Returns nothing if Patroni sees the overlay, or is not running and will get it with its first list.
  std::optional<Reason> why_not_showing() const;
  // Patroni watches, or did a moment ago and may be listing again.
  bool watching() const { return watching_; }
  // The daemon answers. A watch could be patronictl's.
  bool running() const { return last_probe_ == Probe::answered; }
  // The daemon's REST port is closed, or it has never written a status.
  bool stopped() const { return last_probe_ == Probe::port_closed || (!running() && !mirror_.self().status); }

 private:
  void detect_foreign_write(Turn& turn);
  void suspect(bool new_sign = true);
  bool recently_past_gate(Turn& turn) const;
  bool overdue_to_watch(Turn& turn) const;
  bool surely_stopped(Turn& turn) const;
  void prove();

  Mirror& mirror_;
  const Feed& feed_;
  const Live& live_;

  bool proved_;
  unsigned signs_ = 0;  // signs of a bypass since the last proof
  Instant next_write_counts_;
  bool other_store_ = false;
  bool watching_ = false;
  bool was_watched_ = false;
  Instant watch_changed_;  // when the first local watch began, or the last one ended
  Instant unwatched_since_;
  std::optional<std::string> annotation_;  // as last seen
  std::deque<std::string> expected_;

  std::optional<Probe> last_probe_;
  Instant last_answer_;
  bool port_was_open_ = false;
  std::optional<Instant> last_write_;  // of a status, by any way
  std::optional<Instant> past_gate_;   // unless a status has come through the gate since
  bool through_gate_ = false;          // since the last cause for suspicion

  bool asking_ = false;
  Instant next_question_;
};

}  // namespace hush::machines
