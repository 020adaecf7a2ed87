#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "sidecar/machines/vocabulary.hpp"

namespace hush::machines {

// The annotation patroni-hush/peer: where a pod's agent listens, and which key it holds. Forging a
// position therefore takes what it takes without the agent: the right to patch the pod.
struct Advert {
  std::uint16_t port = 0;
  std::string fingerprint;

  bool operator==(const Advert&) const = default;
};

std::optional<Advert> advert_of(const Pod& pod);

// A merge patch that sets the annotation, and fails on any other pod of that name.
std::string advert_patch(const Advert& advert, const std::string& pod_uid);

}  // namespace hush::machines
