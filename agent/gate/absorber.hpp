#pragma once

#include <memory>
#include <optional>

#include "core/absorb.hpp"
#include "mirror/feed.hpp"
#include "peers/links.hpp"

namespace hush::gate {

// Puts the absorb rule to work: asks the mirror and the peers, and keeps track of whether the member is
// hushed.
class Absorber {
 public:
  // A write that is on its way upstream. Destroying it ends it, however it went.
  class Passed {
   public:
    Passed(Absorber& absorber, bool sets_status);
    Passed(const Passed&) = delete;
    Passed& operator=(const Passed&) = delete;
    ~Passed();

    void answered(unsigned status, std::string_view body);

   private:
    Absorber& absorber_;
    mirror::Mirror::Write write_;
    bool sets_status_;
    core::ResourceVersion version_;
  };

  Absorber(mirror::Mirror& mirror, mirror::Feed& feed, peers::Links& links, const core::Live& live,
           metrics::Counters& counters);

  // The pod to answer with if `write` is absorbed. Nothing if it has to be passed.
  Task<std::optional<std::string>> consider(const core::PodWrite& write);

  // Call it about once a second: an idle Patroni sends nothing that would prompt a decision.
  void review();

  const std::optional<core::Obstacle>& not_hushed() const { return not_hushed_; }

 private:
  Task<std::optional<core::Obstacle>> why_pass(const core::PodWrite& write);
  std::optional<core::Reason> why_no_candidate(const core::PodWrite& write) const;
  std::optional<core::Obstacle> standing_obstacle() const;
  bool refresh_due(Duration slack) const;
  void set_not_hushed(const std::optional<core::Obstacle>& obstacle);

  mirror::Mirror& mirror_;
  mirror::Feed& feed_;
  peers::Links& links_;
  const core::Live& live_;
  metrics::Counters& counters_;

  bool offering_ = false;
  Instant last_written_ = Clock::now();
  std::optional<Instant> awaiting_resend_since_;
  std::optional<std::pair<core::Obstacle, Instant>> last_refusal_;
  std::optional<core::Obstacle> last_seen_;
  std::optional<core::Obstacle> not_hushed_ = core::Obstacle{core::Reason::starting};
};

}  // namespace hush::gate
