#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sidecar/rules/pod.hpp"

namespace hush::rules {

// The content of the mirror: the cluster's pods, and the overlay of absorbed statuses on them.
class Members {
 public:
  using Pods = std::map<std::string, Pod, std::less<>>;

  // From upstream. Each returns whether a pod changed. A pod never goes back to an older version.
  bool replace(std::vector<Pod> pods, ResourceVersion version);  // a list
  bool update(Pod pod);                                          // an ADDED or MODIFIED event
  bool remove(const Pod& pod);                                   // a DELETED event
  bool merge(Pod pod);                                           // the reply to a write

  // Shows `status` for `pod` until its annotation changes.
  void lay(const Pod& pod, std::string status);
  // Goes back to the annotation, as soon as the pod has reached version `from`.
  void lift(std::string_view name, ResourceVersion from = {});

  const Pods& pods() const { return pods_; }
  const Pod* find(std::string_view name) const;
  bool overlaid(std::string_view name) const { return overlay_.contains(name); }
  std::string_view shown_status(const Pod& pod) const;

  // As Patroni gets them, with the overlay.
  std::string pod_json(const Pod& pod) const;
  std::string list_json() const;
  std::string event_json(std::string_view type, const Pod& pod) const;

  // The events that bring a client from `version` up to date, or nothing if it has to list again.
  std::optional<std::string> events_since(ResourceVersion version) const;

  // Goes up whenever the overlay changes in a way that no event carries.
  std::uint64_t overlay_edition() const { return edition_; }
  // Whether the status of every member in the overlay is newer than `edition`.
  bool all_laid_since(std::uint64_t edition) const;

 private:
  struct Layer {
    std::string status;
    std::uint64_t edition;
    std::optional<ResourceVersion> until;
  };

  bool store(Pod pod);
  void forget(Pods::iterator pod, ResourceVersion version);

  Pods pods_;
  std::map<std::string, Layer, std::less<>> overlay_;
  ResourceVersion version_;       // how far the list and the watch have come
  ResourceVersion last_removal_;  // removals before it are forgotten
  std::uint64_t edition_ = 0;
};

}  // namespace hush::rules
