#include "sidecar/machines/members.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include <boost/json/serialize.hpp>
#include <fmt/core.h>

#include "model/status.hpp"

namespace hush::machines {
namespace {

constexpr std::size_t kMostRemovals = 1024;

}  // namespace

void Members::note(const std::string& name, ResourceVersion version) {
  auto& change = changes_[name];
  if (version < change.version) floor_ = std::max(floor_, change.version);
  change = {++generation_, version};
}

void Members::store(Pod pod) {
  auto& held = pods_[pod.name];
  const bool same_pod = pod.uid == held.uid;
  // The positions stay on show when a member takes them out of its annotation. No message has to arrive in
  // time for that.
  const bool stripped = same_pod && pod.status && held.status && pod.status != held.status &&
                        model::lost_only_positions(*held.status, *pod.status);
  if (stripped) overlay_.try_emplace(pod.name, Layer{*held.status});
  if (const auto layer = overlay_.find(pod.name); layer != overlay_.end()) {
    const auto& until = layer->second.until;
    if (!same_pod || (pod.status != held.status && !stripped) || (until && pod.version >= *until))
      overlay_.erase(layer);
  }
  held = std::move(pod);
  note(held.name, held.version);
}

void Members::forget(const std::string& name, ResourceVersion version) {
  if (changes_.size() > pods_.size() + kMostRemovals) {
    std::erase_if(changes_, [this](const auto& change) { return !pods_.contains(change.first); });
    forgotten_ = generation_;
  }
  note(name, version);
  overlay_.erase(name);
  pods_.erase(name);
}

void Members::replace(std::vector<Pod> pods, ResourceVersion version, bool restored) {
  const auto overtaken = [&](const std::string& name) {
    const auto change = changes_.find(name);
    return !restored && change != changes_.end() && change->second.version > version;
  };
  std::set<std::string> gone;
  for (const auto& [name, pod] : pods_) gone.insert(name);
  for (auto& pod : pods) {
    gone.erase(pod.name);
    // The version that a withdrawal waits for may never come again.
    const auto layer = overlay_.find(pod.name);
    if (restored && layer != overlay_.end() && layer->second.until) lift(pod.name);
    const auto* held = find(pod.name);
    if (!overtaken(pod.name) && (held == nullptr || held->json != pod.json)) store(std::move(pod));
  }
  for (const auto& name : gone) {
    if (!overtaken(name)) forget(name, version);
  }
  if (!restored) return;
  for (auto& [name, change] : changes_) {
    floor_ = std::max(floor_, change.version);
    change.version = std::min(change.version, version);
  }
}

void Members::update(Pod pod) {
  const auto* held = find(pod.name);
  if (held == nullptr || pod.version > held->version) store(std::move(pod));
}

void Members::remove(const Pod& pod) {
  // Even if a merged reply is newer: that pod no longer matches the selector, or an ADDED follows.
  if (pods_.contains(pod.name)) forget(pod.name, pod.version);
}

void Members::merge(Pod pod) {
  // Only the watch knows whether a pod still exists and matches the selector.
  const auto* held = find(pod.name);
  if (held != nullptr && held->uid == pod.uid) update(std::move(pod));
}

void Members::lay(const Pod& pod, std::string status) {
  if (!pod.status) return;
  if (status != shown_status(pod)) note(pod.name, pod.version);
  overlay_[pod.name] = {std::move(status)};
}

void Members::lift(std::string_view name, ResourceVersion from) {
  const auto layer = overlay_.find(name);
  if (layer == overlay_.end()) return;
  const auto& pod = *find(name);
  if (pod.version < from) {
    layer->second.until = std::min(layer->second.until.value_or(from), from);
    return;
  }
  overlay_.erase(layer);
  note(pod.name, pod.version);
}

void Members::tag(const std::string& name, std::string value) {
  tag_ = {name, std::move(value)};
  if (const auto* pod = find(name)) note(name, pod->version);
}

const Pod* Members::find(std::string_view name) const {
  const auto pod = pods_.find(name);
  return pod == pods_.end() ? nullptr : &pod->second;
}

std::string_view Members::shown_status(const Pod& pod) const {
  if (const auto layer = overlay_.find(pod.name); layer != overlay_.end()) return layer->second.status;
  return pod.status ? *pod.status : std::string_view();
}

std::function<bool(std::string_view)> Members::changed_since(std::uint64_t generation) const {
  std::set<std::string, std::less<>> names;
  for (const auto& [name, change] : changes_) {
    if (change.generation > generation) names.insert(name);
  }
  return [all = !remembers(generation), names = std::move(names)](std::string_view name) {
    return all || names.contains(name);
  };
}

std::string Members::list_json(ResourceVersion version) const {
  auto json =
      fmt::format(R"({{"kind":"PodList","apiVersion":"v1","metadata":{{"resourceVersion":"{}"}},"items":[)",
                  version.number);
  std::string_view separator;
  for (const auto& [name, pod] : pods_) json.append(std::exchange(separator, ",")).append(pod_json(pod));
  return json.append("]}\n");
}

// Patroni ignores an event whose version is not above the one that it holds, and compares versions as
// integers of any size. So the real version is followed by ten digits of the generation.
std::vector<std::string> Members::events_since(std::uint64_t generation, bool whole_overlay) const {
  std::vector<std::string> events;
  for (const auto& [name, change] : changes_) {
    if (change.generation <= generation && !(whole_overlay && overlaid(name))) continue;
    const auto version = fmt::format("{}{:010}", std::max(change.version, floor_).number, change.generation);
    if (const auto* pod = find(name)) {
      std::string status(shown_status(*pod));
      if (name == tag_.first && !tag_.second.empty())
        status = model::with_tag(status, kProofTag, tag_.second);
      events.push_back(R"({"type":"MODIFIED","object":)" + pod->json_with(status, version) + "}\n");
    } else {
      events.push_back(fmt::format(
          R"({{"type":"DELETED","object":{{"kind":"Pod","metadata":{{"name":{},"resourceVersion":"{}"}}}}}}{})",
          boost::json::serialize(boost::json::string_view(name)), version, '\n'));
    }
  }
  return events;
}

}  // namespace hush::machines
