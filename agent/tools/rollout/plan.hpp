#pragma once

#include <set>

#include "tools/rollout/cost.hpp"
#include "tools/rollout/health.hpp"
#include "tools/rollout/trial.hpp"

// What is left to do in a cluster. It follows from the cluster's present state alone, so a run that was
// interrupted needs no record of how far it got.
namespace hush::rollout {

struct Goal {
  bool allow_downtime = false;
  bool in_place_only = false;
  // Clusters that have not opted in are planned as if they had.
  bool previews = false;
  std::set<CostKind> accepted;
  // The image that the webhook must inject, or "" for whichever it does.
  std::string image;
  Limits limits;

  [[nodiscard]] bool removes() const { return limits.removing; }
};

// Why a cluster must be left alone.
struct Obstacle {
  enum class Kind : std::uint8_t {
    would_not_return,  // the next pod would be refused, or would not be what the goal asks for
    other_image,
    no_room,
    not_evictable,
    data_at_risk,
    downtime,
    no_candidate,
    hands_off,  // a person, an operator or a StatefulSet has the say
    unhealthy,
    cost,
    unasked,  // the only cost is that the database could not be asked
  };
  Kind kind;
  std::string text;
};

// What would become of a member's pod if it were made now.
struct Admission {
  // By its own labels and its namespace's, or because its template has the agent.
  bool opted_in = false;
  // Whether the goal is about this member. If so, `manifests.next` is the result of a server-side dry run.
  bool concerned = false;
  Manifests manifests;
  // Why the API server would not take that pod, and why it would not let this one go.
  std::optional<Obstacle> refusal;
  std::optional<Obstacle> replacement_refusal;
  bool under_quota = false;
  TrialChoice trial;
};

// By the members' names.
using Admissions = std::map<std::string, Admission>;

enum class Action : std::uint8_t { upgrade, replace, switch_over, settings };

// Why nothing short of a new pod will do.
enum class Reason : std::uint8_t {
  has_agent,
  no_agent,
  older_release,
  shape,
  bypassed,
  image_ignored,
  no_spare,
  old_kubelet,
};

struct Step {
  Action action = Action::replace;
  // For a switchover, the leader.
  std::string member;
  std::string uid;
  Reason reason = Reason::no_agent;
  // What differs, in the shape or in the settings.
  std::string difference;
  // For an upgrade.
  std::string container;
  // The image that the node must be able to run. Empty if the agent is being removed.
  std::string image;
  // The new value of the pod's annotation.
  std::string settings;
  // What else the step brings about.
  std::vector<std::string> notes;
  // It mends one of our own containers, so it cannot wait for the cluster to be healthy.
  bool repair = false;
  // Patroni does not run in the pod, so replacing it interrupts nothing.
  bool patroni_down = false;
};

struct Plan {
  // If not, the rest is empty or a preview.
  bool opted_in = true;
  // These disturb nothing, and may be the way out of an emergency. So they come first, and go ahead whatever
  // stands in the way of the steps.
  std::vector<Step> settings;
  // Behind an obstacle they are kept only if accepting costs would remove it.
  std::vector<Step> steps;
  // The replacements that --in-place-only leaves out.
  std::vector<Step> later;
  std::vector<Cost> costs;
  std::optional<Obstacle> obstacle;
  // What has to pass before the first step, or "".
  std::string waits_for;
  // Another cluster's new pods could take the room that this one has counted on.
  bool shares_quota = false;
};

Plan make_plan(const Cluster& cluster, const Admissions& admissions, const Goal& goal);

// The obstacle, with the costs that it stands for.
std::string why_skipped(const Plan& plan);

bool replaces_a_pod(const std::vector<Step>& steps);

}  // namespace hush::rollout
