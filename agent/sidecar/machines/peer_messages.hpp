#pragma once

#include <limits>
#include <optional>
#include <string>

#include "sidecar/machines/vocabulary.hpp"

// What agents say to each other. proto/peer.proto has the form on the wire.
namespace hush::machines {

// A status is some 300 bytes, plus the user's tags.
inline constexpr std::size_t kLargestStatus = 60'000;

// An offer or its withdrawal. It says what the other members are to show for the sender: `status` in place of
// the annotation with that hash, or, with no status, the annotation itself, once they hold version `from` of
// the pod.
struct StatusUpdate {
  std::optional<std::string> status;
  std::string annotation_hash;
  ResourceVersion from;

  bool operator==(const StatusUpdate&) const = default;
};

// A withdrawal from this version leaves on show whatever an earlier worker has offered.
inline constexpr ResourceVersion kNever{std::numeric_limits<std::uint64_t>::max()};

std::string hash_of(std::string_view annotation);

struct Update {
  std::uint64_t sequence = 0;
  std::string pod_uid;
  std::optional<StatusUpdate> content;  // nothing if it is of an unknown protocol version
};

// In the verdict of an agent that reads no updates yet.
inline constexpr std::uint64_t kAnySequence = 0;

// The values are those of proto/peer.proto.
enum class Verdict { confirmed = 1, unknown_version = 2, mismatch = 3, not_showing = 4 };
std::string_view name(Verdict verdict);

}  // namespace hush::machines
