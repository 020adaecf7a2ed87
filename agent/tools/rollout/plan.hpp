#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "tools/rollout/health.hpp"
#include "tools/rollout/trial.hpp"

// What is left to do in a cluster. It follows from the cluster's present state alone, so a run that was
// interrupted needs no record of how far it got.
namespace hush::rollout {

struct Goal {
  bool allow_downtime = false;
  // The image that the webhook must inject, or "" for whichever it does.
  std::string image;
  Limits limits;

  [[nodiscard]] bool removes() const { return limits.removing; }
};

// What would become of a member's pod if it were made now.
struct Admission {
  // By its own labels and its namespace's.
  bool opted_in = false;
  // The result of a server-side dry run. Null if the pod was refused, or there was no reason to ask.
  boost::json::value pod;
  std::string refusal;
  // Why its present pod cannot be evicted however long one waits, or "".
  std::string eviction_refusal;
  TrialChoice trial;
};

// By the members' names.
using Admissions = std::map<std::string, Admission>;

enum class Action : std::uint8_t { upgrade, replace, switch_over };

struct Step {
  Action action = Action::replace;
  // For a switchover, the leader.
  std::string member;
  std::string uid;
  std::string reason;
  // For an upgrade.
  std::string container;
  // The image that the node must be able to run. Empty if the agent is being removed.
  std::string image;
  // What the step costs beyond the usual, or "".
  std::string note;
  // It mends one of our own containers, so it cannot wait for the cluster to be healthy.
  bool repair = false;
  // Patroni does not run in the pod, so replacing it interrupts nothing.
  bool patroni_down = false;
};

struct Plan {
  // If not, there is nothing else in the plan.
  bool opted_in = true;
  std::vector<Step> steps;
  // Why the cluster must be left alone, or "".
  std::string obstacle;
  // What has to pass before the first step, or "".
  std::string waits_for;
};

// Whether the plan depends on a dry run for this member.
bool needs_dry_run(const Member& member, bool opted_in, const Goal& goal);

// The image that this pod would get although the goal names another, or "".
std::string_view unexpected_image(const Admission& admission, const Goal& goal);

// The replacement or the upgrades that would bring the member to `wanted`, whatever they cost.
std::vector<Step> steps_for(const Cluster& cluster, const Member& member, JsonView wanted, const Goal& goal,
                            status::WallTime now);

Plan make_plan(const Cluster& cluster, const Admissions& admissions, const Goal& goal, status::WallTime now);

// Whether `step` is one of those that were agreed to. A pod that has been replaced once is not the same pod.
bool is_agreed(const Step& step, const std::vector<Step>& agreed);

// Keeps later plans in line with the agreed one. A member that has become `bypassed` since is left for
// another run, as is a cluster that has been abandoned since. One that was to be replaced is not upgraded
// after all.
void hold_to(const std::vector<Step>& agreed, Cluster& cluster);

// "replace db-1 (it has no agent)"
std::string describe(const Step& step);

}  // namespace hush::rollout
