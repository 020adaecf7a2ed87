#include "sidecar/machines/receiver.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace hush::machines {
namespace {

// An offer that still does not fit after this long may mean that the mirror's watch has gone silent.
constexpr Duration kMirrorLag = 500ms;
// Time for the peers to hear of a refusal, and to write their pods.
constexpr Duration kTimeToWrite = 3s;

}  // namespace

void Receiver::connected(Turn& turn, Id sender, std::string fingerprint) {
  senders_[sender] = {std::move(fingerprint), turn.now};
}

void Receiver::received(Id sender, Update update) {
  const auto found = senders_.find(sender);
  if (found == senders_.end() || !found->second.admitted) return;
  auto& held = found->second;
  held = {held.fingerprint, held.unknown_since, true, held.name, std::move(update)};
}

void Receiver::admit_announced(Turn& turn) {
  if (std::ranges::all_of(senders_, [](const auto& entry) { return entry.second.admitted; })) return;
  std::set<std::string> keys;
  for (const auto& [name, pod] : mirror_.members().pods()) {
    if (const auto advert = advert_of(pod)) keys.insert(advert->fingerprint);
  }
  for (auto& [id, sender] : senders_) {
    if (sender.admitted) continue;
    if (keys.contains(sender.fingerprint)) {
      sender.admitted = true;
      sender.unknown_since = turn.now;
      turn.ask(act::Admit{id});
    } else if (!mirror_.live() && !std::exchange(sender.verdict, Verdict::not_showing)) {
      turn.ask(act::SendVerdict{id, kAnySequence, Verdict::not_showing});
    }
  }
}

// Only the newest link from a pod counts, or an old update could overtake a new one.
bool Receiver::outdated(Id id, const Sender& sender) const {
  const auto newest = newest_.find(sender.name);
  return newest != newest_.end() && newest->second > id;
}

// The pod that the update names, if the sender holds that pod's key.
const Pod* Receiver::identify(Turn& turn, Id id, Sender& sender) {
  const auto& pods = mirror_.members().pods();
  const auto found = sender.name.empty()
                         ? std::ranges::find(pods, sender.update->pod_uid,
                                             [](const auto& entry) { return entry.second.uid; })
                         : pods.find(sender.name);
  if (found == pods.end() || found->second.uid != sender.update->pod_uid ||
      found->first == mirror_.self().name)
    return nullptr;
  const auto& pod = found->second;
  if (!sender.applied) {
    const auto advert = advert_of(pod);
    if (!advert || advert->fingerprint != sender.fingerprint) return nullptr;
  }
  if (sender.name.empty()) {
    sender.name = pod.name;
    std::erase_if(newest_, [&](const auto& entry) { return !pods.contains(entry.first); });
    newest_[pod.name] = std::max(newest_[pod.name], id);
    links_.heard_from(turn, pod.uid);
  }
  return outdated(id, sender) ? nullptr : &pod;
}

Verdict Receiver::judge(Turn& turn, Id id, Sender& sender) {
  const auto& content = sender.update->content;
  const auto& members = mirror_.members();
  const auto* pod = identify(turn, id, sender);
  sender.unknown_since = since(pod == nullptr, sender.unknown_since, turn.now);
  if (!content) return Verdict::unknown_version;
  // An offer is laid only once. If the annotation changes and changes back, the offer is out of date.
  if (pod != nullptr && !sender.applied) {
    if (!content->status) {
      sender.applied = true;
      mirror_.lift(pod->name, content->from);
    } else if (!switched_off_ && pod->status && hash_of(*pod->status) == content->annotation_hash) {
      sender.applied = true;
      mirror_.lay(*pod, *content->status);
    }
  }
  if (bypass_.why_not_showing()) return Verdict::not_showing;
  const bool shown = pod != nullptr && sender.applied &&
                     (!content->status || members.shown_status(*pod) == *content->status);
  return shown ? Verdict::confirmed : Verdict::mismatch;
}

// The others go on absorbing without a member that is not Ready or is terminating, so an offer whose link has
// ended may be out of date there. Any other member is waited for, and so learns of each position.
void Receiver::expire_offers(Turn& turn) {
  const auto& members = mirror_.members();
  if (mirror_.self().ready && mirror_.self().is_member()) {
    unlinked_since_.clear();
    return;
  }
  std::erase_if(unlinked_since_, [&](const auto& entry) { return !members.overlaid(entry.first); });
  for (const auto& [name, pod] : members.pods()) {
    if (name == mirror_.self().name || !members.overlaid(name)) continue;
    const auto link = newest_.find(name);
    if (link != newest_.end() && senders_.contains(link->second)) {
      unlinked_since_.erase(name);
    } else if (turn.reached(unlinked_since_.try_emplace(name, turn.now).first->second +
                            live_.timing.loop_wait)) {
      // An annotation that has a position is older still.
      const auto annotation = model::parse_status(pod.status.value_or(""));
      if (!annotation || !annotation->has_position()) mirror_.lift(name);
    }
  }
}

void Receiver::advance(Turn& turn) {
  admit_announced(turn);
  expire_offers(turn);
  switched_off_ = since(live_.settings.mode != Mode::hush, switched_off_, turn.now);
  if (switched_off_ && turn.reached(*switched_off_ + kTimeToWrite)) {
    for (const auto& [name, pod] : mirror_.members().pods()) {
      if (name != mirror_.self().name) mirror_.lift(name);
    }
  }

  const auto changed =
      mirror_.members().changed_since(std::exchange(generation_, mirror_.members().generation()));
  const bool showing = !bypass_.why_not_showing();
  for (auto& [id, sender] : senders_) {
    if (!sender.update) continue;
    if (showing && sender.verdict == Verdict::confirmed && !changed(sender.name)) continue;
    const auto verdict = judge(turn, id, sender);
    if (std::exchange(sender.verdict, verdict) != verdict) {
      sender.verdict_since = turn.now;
      turn.ask(act::SendVerdict{id, sender.update->sequence, verdict});
    }
    if (verdict == Verdict::mismatch && !sender.name.empty() && !sender.doubted &&
        turn.reached(sender.verdict_since + kMirrorLag)) {
      sender.doubted = true;
      mirror_.doubt_pod(turn, sender.name);
    }
  }
  std::erase_if(senders_, [&](const auto& entry) {
    const auto& [id, sender] = entry;
    const bool stranger =
        mirror_.live() && sender.unknown_since && turn.reached(*sender.unknown_since + kIntroduction);
    if (!stranger && !outdated(id, sender)) return false;
    turn.ask(act::Dismiss{id});
    return true;
  });
}

}  // namespace hush::machines
