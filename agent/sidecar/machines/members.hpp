#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sidecar/machines/vocabulary.hpp"

namespace hush::machines {

// The tag by which Patroni proves that it reads the overlay.
inline constexpr std::string_view kProofTag = "patroni_hush_check";

// The content of the mirror: the cluster's pods, and the overlay of absorbed statuses on them.
class Members {
 public:
  using Pods = std::map<std::string, Pod, std::less<>>;

  // A list is the truth, but for what has been learnt from after its `version`. If etcd has been `restored`
  // to an older revision, all of it is.
  void replace(std::vector<Pod> pods, ResourceVersion version, bool restored);
  void update(Pod pod);         // an ADDED or MODIFIED event
  void remove(const Pod& pod);  // a DELETED event
  void merge(Pod pod);          // the reply to a read or a write

  // Shows `status` for `pod` until its annotation changes by more than losing its positions.
  void lay(const Pod& pod, std::string status);
  // Goes back to the annotation, as soon as the pod has reached version `from`.
  void lift(std::string_view name, ResourceVersion from = {});
  // Events give that pod's status the tag kProofTag, unless `value` is empty.
  void tag(const std::string& name, std::string value);

  const Pods& pods() const { return pods_; }
  const Pod* find(std::string_view name) const;
  bool overlaid(std::string_view name) const { return overlay_.contains(name); }
  std::string_view shown_status(const Pod& pod) const;

  // With the overlay, and with the real versions.
  std::string pod_json(const Pod& pod) const { return pod.json_with(shown_status(pod)); }
  std::string list_json(ResourceVersion version) const;

  // The generation goes up with every change to what a client is shown.
  std::uint64_t generation() const { return generation_; }
  // Whether events can still bring a client from that generation up to date.
  bool remembers(std::uint64_t generation) const { return generation >= forgotten_; }
  // Tells, by its name, whether a pod may have changed since then.
  std::function<bool(std::string_view)> changed_since(std::uint64_t generation) const;
  // The events since that generation: the newest for each pod, a line each. `whole_overlay` adds one for
  // every overlaid pod.
  std::vector<std::string> events_since(std::uint64_t generation, bool whole_overlay) const;

 private:
  struct Layer {
    std::string status;
    std::optional<ResourceVersion> until;
  };
  // The last change to a pod of some name, which may have been its removal.
  struct Change {
    std::uint64_t generation = 0;
    ResourceVersion version;
  };

  void store(Pod pod);
  void forget(const std::string& name, ResourceVersion version);
  void note(const std::string& name, ResourceVersion version);

  Pods pods_;
  std::map<std::string, Layer, std::less<>> overlay_;
  std::map<std::string, Change, std::less<>> changes_;
  std::pair<std::string, std::string> tag_;  // a pod's name, and the value
  ResourceVersion floor_;                    // the highest version from which a pod has gone back
  std::uint64_t generation_ = 0;
  std::uint64_t forgotten_ = 0;
};

}  // namespace hush::machines
