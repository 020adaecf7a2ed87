#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/log.hpp"
#include "base/units.hpp"
#include "sidecar/machines/advert.hpp"
#include "sidecar/machines/peer_messages.hpp"
#include "sidecar/machines/vocabulary.hpp"

// What the state machines ask of the world. They have no sockets and no clock of their own.
namespace hush::machines {

// Identifies a request, a watch or a link. Zero is none, and a later one has a higher number.
using Id = std::uint64_t;

namespace act {

// Requests to the API server. Each is followed by the event that its comment names.
struct ListPods {  // Mirror::listed or Mirror::list_failed
  Id list;
  Labels selector;
};
struct OpenWatch {  // Mirror::watch_opened and then events, until Mirror::watch_ended
  Id watch;
  Labels selector;
  ResourceVersion after;
};
struct CloseWatch {
  Id watch;
};
struct ReadPod {  // Mirror::pod_read or Mirror::read_failed
  std::string name;
};
struct WriteStatus {  // Absorber::write_ended, for kOwnWrite
  std::string status;
  ResourceVersion precondition;
};

// Answers to the gate's clients.
struct Answer {
  Id request;
  std::optional<std::string> json;    // without it, the request is passed to the API server
  std::optional<std::string> status;  // a patch that is passed is to carry this status in place of its own
};
struct EndWatch {
  Id watch;
};

// Asks Patroni's REST API whether GET /cluster shows this value of the tag kProofTag. Then
// BypassDetector::proof.
struct AskPatroni {
  std::string value;
};

// Orders for the links to other agents. A link is dialled again and again until it is dropped.
struct DialLink {  // Links::connected, Links::answered, Links::disconnected
  Id link;
  std::string ip;
  Advert advert;
};
struct RedialLink {
  Id link;
};
struct DropLink {
  Id link;
};
struct SendUpdate {
  Id link;
  Update update;
};

// Orders for the links from other agents.
struct Admit {  // a pod has announced the sender's key, so its updates may be read
  Id sender;
};
struct SendVerdict {
  Id sender;
  std::uint64_t sequence;
  Verdict verdict = Verdict::mismatch;
};
struct Dismiss {
  Id sender;
};

struct Log {
  log::Level level;
  std::string message;
};

}  // namespace act

using Action =
    std::variant<act::ListPods, act::OpenWatch, act::CloseWatch, act::ReadPod, act::WriteStatus, act::Answer,
                 act::EndWatch, act::AskPatroni, act::DialLink, act::RedialLink, act::DropLink,
                 act::SendUpdate, act::Admit, act::SendVerdict, act::Dismiss, act::Log>;

// Keeps the time from which a condition has held without a break.
inline std::optional<Instant> since(bool holds, std::optional<Instant> so_far, Instant now) {
  return holds ? std::optional(so_far.value_or(now)) : std::nullopt;
}

// The handling of one event: its time goes in, and the actions come out.
struct Turn {
  Instant now;
  std::vector<Action> actions;
  Instant wake = Instant::max();  // when the machines want another turn, even if nothing happens

  // A pod, the selector or the reason for not being hushed has changed.
  bool changed = false;

  void ask(Action action);

  // Whether that time has come. If not, there will be a turn when it does.
  bool reached(Instant time) {
    if (time > now) wake = std::min(wake, time);
    return time <= now;
  }
};

}  // namespace hush::machines
