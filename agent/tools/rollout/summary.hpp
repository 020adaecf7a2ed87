#pragma once

#include "tools/rollout/plan.hpp"
#include "tools/terminal/style.hpp"

// The plan and the outcome for a whole fleet, for people and for scripts.
namespace hush::rollout {

enum class State : std::uint8_t {
  up_to_date,
  not_opted_in,
  planned,
  done,
  skipped,
  failed,
  interrupted,
  not_started,
  left_for_later,
};

struct Entry {
  Identity identity;
  State state = State::planned;
  // Why it was skipped or failed; or for a planned one, what it waits for first.
  std::string reason;
  Plan plan;
  std::vector<Step> taken;

  // The plan's settings, and its steps unless something is in their way.
  [[nodiscard]] std::vector<Step> planned() const;
  [[nodiscard]] bool has_work() const;
};

struct Summary {
  std::vector<Entry> clusters;
  // With --remove: Leases and ConfigMaps that no agent writes any more.
  std::size_t leftovers = 0;
  std::size_t leftovers_deleted = 0;

  [[nodiscard]] std::size_t count(State state) const;
  [[nodiscard]] bool has_work() const;
};

Entry make_entry(Identity identity, const Plan& plan);

std::string plan_text(const Summary& summary, const terminal::Style& style);
std::string outcome_text(const Summary& summary, const terminal::Style& style);
boost::json::value to_json(const Summary& summary);

// 130 after an interrupt, 1 if a cluster was skipped or has failed, and otherwise 0.
int exit_code(const Summary& summary);

}  // namespace hush::rollout
