#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "tools/rollout/health.hpp"

// What is left to do in a cluster. It follows from the cluster's present state alone, so a run that was
// interrupted needs no record of how far it got.
namespace hush::rollout {

struct Goal {
  bool remove = false;
  bool allow_downtime = false;
  // The image that the webhook must inject, or "" for whichever it does.
  std::string image;
  Limits limits;
};

// What would become of a member's pod if it were made now.
struct Admission {
  // By its own labels and its namespace's.
  bool opted_in = false;
  // The result of a server-side dry run. Null if the pod was refused, or there was no reason to ask.
  boost::json::value pod;
  std::string refusal;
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
  // It mends one of our own containers, so it cannot wait for the cluster to be healthy.
  bool repair = false;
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

Plan make_plan(const Cluster& cluster, const Admissions& admissions, const Goal& goal, status::WallTime now);

// Whether `step` is one of those that were agreed to. A pod that has been replaced once is not the same pod.
bool is_agreed(const Step& step, const std::vector<Step>& agreed);

// Drops `bypassed` from the reports of members whose replacement was not agreed to, which is left for another
// run.
void overlook_new_bypasses(Cluster& cluster, const std::vector<Step>& agreed);

// "replace db-1 (it has no agent)"
std::string describe(const Step& step);

}  // namespace hush::rollout
