#pragma once

#include <memory>
#include <optional>

#include "sidecar/mirror/feed.hpp"
#include "sidecar/peers/links.hpp"
#include "sidecar/rules/absorb.hpp"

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
    rules::ResourceVersion version_;
  };

  Absorber(mirror::Mirror& mirror, mirror::Feed& feed, peers::Links& links, const rules::Live& live,
           metrics::Counters& counters);

  // The pod to answer with if `write` is absorbed. Nothing if it has to be passed.
  Task<std::optional<std::string>> consider(const rules::PodWrite& write);

  // Call it about once a second: an idle Patroni sends nothing that would prompt a decision.
  void review();

  const std::optional<rules::Obstacle>& not_hushed() const { return not_hushed_; }

 private:
  Task<std::optional<rules::Obstacle>> why_pass(const rules::PodWrite& write);
  std::optional<rules::Reason> why_no_candidate(const rules::PodWrite& write) const;
  std::optional<rules::Obstacle> standing_obstacle() const;
  bool refresh_due(Duration slack) const;
  void set_not_hushed(const std::optional<rules::Obstacle>& obstacle);

  mirror::Mirror& mirror_;
  mirror::Feed& feed_;
  peers::Links& links_;
  const rules::Live& live_;
  metrics::Counters& counters_;

  bool offering_ = false;
  Instant last_written_ = Clock::now();
  std::optional<Instant> awaiting_resend_since_;
  std::optional<std::pair<rules::Obstacle, Instant>> last_refusal_;
  std::optional<rules::Obstacle> last_seen_;
  std::optional<rules::Obstacle> not_hushed_ = rules::Obstacle{rules::Reason::starting};
};

}  // namespace hush::gate
