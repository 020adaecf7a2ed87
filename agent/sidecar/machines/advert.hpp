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

// The annotation also keeps Patroni's selector, for an agent that starts while Patroni does not. Returns
// nothing unless it matches the pod.
std::optional<Labels> advertised_selector(const Pod& pod);

// A merge patch that brings the annotation up to date, if it is not, and fails on any other pod of that name.
std::optional<std::string> advert_patch(const Pod& pod, const Advert& advert,
                                        const std::optional<Labels>& selector);

}  // namespace hush::machines
