#include "tools/doctor/facts.hpp"

#include "base/names.hpp"
#include "injector/inject/inject.hpp"
#include "tools/snapshot/objects.hpp"

namespace hush::doctor {

JsonView Facts::manifest(const std::string& uid) const {
  const auto found = manifests.find(uid);
  return found == manifests.end() ? JsonView() : JsonView(found->second);
}

std::string_view Facts::opt_in_label(const std::string& name_space) const {
  const auto found = namespaces.find(name_space);
  return found != namespaces.end() && found->second ? JsonView(*found->second).label(kInjectKey).text() : "";
}

PatroniPod Facts::locate(const Cluster& cluster, const Member& member) const {
  const JsonView present = manifest(member.pod->uid);
  // The template may have opted in or out since the pod was made.
  const JsonView next =
      member.set && member.set->outdated ? manifest(member.set->uid)["spec"]["template"] : present;
  const std::string_view label = opt_in_label(cluster.identity.name_space);
  return {.cluster = cluster,
          .member = member,
          .pod = *member.pod,
          .manifest = present,
          .opted_in = inject::opted_in(next.value(), label),
          .opted_out = inject::opted_out(next.value()) || label == "false"};
}

std::vector<PatroniPod> Facts::pods() const {
  std::vector<PatroniPod> found;
  for (const Cluster& cluster : snapshot.clusters) {
    for (const Member& member : cluster.members) {
      if (member.selected && member.pod && !member.pod->terminating) found.push_back(locate(cluster, member));
    }
  }
  return found;
}

std::vector<PatroniPod> Facts::pods_with_agent() const {
  std::vector<PatroniPod> found;
  for (const PatroniPod& each : pods()) {
    if (each.pod.agent) found.push_back(each);
  }
  return found;
}

bool Facts::is_due_for_removal(const PatroniPod& pod) const {
  const auto holder = namespaces.find(pod.pod.name_space);
  return pod.pod.agent && pod.member.set && !pod.opted_in && holder != namespaces.end() && holder->second &&
         !snapshot::container_of(manifest(pod.member.set->uid)["spec"]["template"], kSidecar).exists();
}

}  // namespace hush::doctor
