#include "tools/rollout/cluster.hpp"

#include <algorithm>

#include "base/names.hpp"
#include "tools/snapshot/objects.hpp"

namespace hush::rollout {

const Details& Cluster::about(const Member& member) const {
  static const Details kNone;
  const auto found = details.find(member.name);
  return found == details.end() ? kNone : found->second;
}

const Member* Cluster::upstream_of(const Member& member) const {
  const Member* named = find(member.status().tags.replicate_from);
  if (&member == leader()) return nullptr;
  return named != nullptr ? named : leader();
}

bool Cluster::is_held_back(const Member& member) const {
  return !member.pod && std::ranges::any_of(members, [&](const Member& earlier) {
    return comes_before(earlier, member) && stuck_container(earlier) != nullptr && !earlier.pod->ready;
  });
}

bool comes_before(const Member& earlier, const Member& later) {
  return earlier.set && later.set && earlier.set->ordered && earlier.set->name == later.set->name &&
         earlier.set->ordinal < later.set->ordinal;
}

const Container* our_container(const Member& member, std::string_view name) {
  if (!member.pod) return nullptr;
  const auto& container = name == kSpare ? member.pod->spare : member.pod->agent;
  return container ? &*container : nullptr;
}

const Container* stuck_container(const Member& member) {
  for (const std::string_view name : {kSpare, kSidecar}) {
    if (const Container* each = our_container(member, name); each != nullptr && each->stuck) return each;
  }
  return nullptr;
}

bool awaits_restart(const Pod& pod, const Container& container) {
  return container.running_since && !container.id.empty() &&
         value_of(pod.annotations, kRestartingAnnotation) == container.id;
}

bool is_up(const Pod& pod, const Container& container) {
  return container.running_since && container.ready && !awaits_restart(pod, container);
}

std::string image_of(JsonView pod, std::string_view container) {
  return snapshot::container_of(pod, container)["image"].str();
}

std::string requested_image(JsonView pod) {
  const JsonView noted = pod.annotation(kRequestedImageAnnotation);
  return noted.exists() ? noted.str() : image_of(pod, kSidecar);
}

}  // namespace hush::rollout
