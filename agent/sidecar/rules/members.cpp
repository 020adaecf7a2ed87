#include "sidecar/rules/members.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

namespace hush::rules {

bool Members::store(Pod pod) {
  auto& held = pods_[pod.name];
  if (pod.version <= held.version) return false;
  if (const auto layer = overlay_.find(pod.name); layer != overlay_.end()) {
    const auto& until = layer->second.until;
    if (pod.uid != held.uid || pod.status != held.status || (until && pod.version >= *until))
      overlay_.erase(layer);
  }
  held = std::move(pod);
  return true;
}

void Members::forget(Pods::iterator pod, ResourceVersion version) {
  overlay_.erase(pod->first);
  pods_.erase(pod);
  last_removal_ = version;
}

bool Members::replace(std::vector<Pod> pods, ResourceVersion version) {
  // The first list says nothing of what was removed before it.
  if (version_ == ResourceVersion{}) last_removal_ = version;
  version_ = version;
  bool changed = false;
  for (auto held = pods_.begin(); held != pods_.end();) {
    const auto current = held++;
    if (std::ranges::find(pods, current->first, &Pod::name) != pods.end()) continue;
    forget(current, version);
    changed = true;
  }
  for (auto& pod : pods) changed = store(std::move(pod)) || changed;
  return changed;
}

bool Members::update(Pod pod) {
  version_ = std::max(version_, pod.version);
  return store(std::move(pod));
}

bool Members::remove(const Pod& pod) {
  version_ = std::max(version_, pod.version);
  const auto held = pods_.find(pod.name);
  if (held == pods_.end()) return false;
  // Even if a merged reply is newer: that pod no longer matches the selector, or an ADDED follows.
  forget(held, version_);
  return true;
}

bool Members::merge(Pod pod) {
  // Only the watch knows whether a pod still exists and matches the selector.
  const auto* held = find(pod.name);
  return held != nullptr && held->uid == pod.uid && store(std::move(pod));
}

void Members::lay(const Pod& pod, std::string status) {
  if (!pod.status) return;
  if (status != shown_status(pod)) ++edition_;
  overlay_[pod.name] = {std::move(status), edition_};
}

void Members::lift(std::string_view name, ResourceVersion from) {
  const auto layer = overlay_.find(name);
  if (layer == overlay_.end()) return;
  if (find(name)->version < from) {
    layer->second.until = from;
    return;
  }
  overlay_.erase(layer);
  ++edition_;
}

bool Members::all_laid_since(std::uint64_t edition) const {
  return std::ranges::all_of(overlay_, [&](const auto& layer) { return layer.second.edition > edition; });
}

const Pod* Members::find(std::string_view name) const {
  const auto pod = pods_.find(name);
  return pod == pods_.end() ? nullptr : &pod->second;
}

std::string_view Members::shown_status(const Pod& pod) const {
  if (const auto layer = overlay_.find(pod.name); layer != overlay_.end()) return layer->second.status;
  return pod.status ? *pod.status : std::string_view();
}

std::string Members::pod_json(const Pod& pod) const {
  return overlaid(pod.name) ? pod.json_with_status(shown_status(pod)) : pod.json;
}

std::string Members::list_json() const {
  auto json =
      fmt::format(R"({{"kind":"PodList","apiVersion":"v1","metadata":{{"resourceVersion":"{}"}},"items":[)",
                  version_.number);
  std::string_view separator;
  for (const auto& [name, pod] : pods_) json.append(std::exchange(separator, ",")).append(pod_json(pod));
  return json.append("]}\n");
}

std::string Members::event_json(std::string_view type, const Pod& pod) const {
  return fmt::format("{{\"type\":\"{}\",\"object\":{}}}\n", type, pod_json(pod));
}

std::optional<std::string> Members::events_since(ResourceVersion version) const {
  if (version < last_removal_ || version > version_) return std::nullopt;
  std::string events;
  for (const auto& [name, pod] : pods_) {
    if (pod.version > version) events += event_json("MODIFIED", pod);
  }
  return events;
}

}  // namespace hush::rules
