#pragma once

#include "tools/rollout/cluster.hpp"

// A trial pod shows, before a member is touched, that its node takes pods and can run the new image.
namespace hush::rollout {

inline constexpr std::string_view kTrialContainer = "trial";

// How much of the member's metadata the trial pod has. The less, the fewer selectors can match it; but an
// admission policy may demand more.
enum class Likeness : std::uint8_t { none, label_keys, labels, annotations };

struct TrialStyle {
  Likeness likeness = Likeness::none;
  // The name under which the image is submitted. Empty if the agent is being removed.
  std::string image;
};

// How a trial pod gets through admission with the image that the member's next pod would have.
struct TrialChoice {
  TrialStyle style;
  // Why none does, or "".
  std::string refusal;
  // Set if that is because a mirror, which never sees our containers, gives the trial pod this image.
  std::string mirrored_image;
};

// Those to offer to admission, in order. `wanted` is the member's next pod, as admitted.
std::vector<TrialStyle> trial_styles(JsonView wanted);

// It prints the version of the image, which leaves that on the node. Without an image it has the member's
// own. With `scheduled` it goes through the scheduler, which tells whether the node takes such pods just now.
boost::json::value trial_pod(const Identity& identity, const Manifests& manifests, const TrialStyle& style,
                             bool scheduled);

struct Trial {
  bool ended = false;
  // What went wrong, or "".
  std::string fault;
};

// How a trial pod is doing. One that tries no image has passed once it has a node.
Trial judge_trial(JsonView pod, Clock::duration age, Duration timeout);

}  // namespace hush::rollout
