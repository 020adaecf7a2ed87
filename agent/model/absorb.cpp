#include "model/absorb.hpp"

#include <algorithm>

#include "model/status.hpp"

namespace hush::model {
namespace {

bool keeps_labels(const Patch& patch, const Pod& pod) {
  return std::ranges::all_of(patch.labels, [&](const auto& wanted) {
    const auto label = pod.labels.find(wanted.first);
    return label == pod.labels.end() ? !wanted.second : wanted.second == label->second;
  });
}

}  // namespace

std::optional<PassReason> why_no_candidate(const PodWrite& write, const Pod& pod, std::string_view shown) {
  const auto& patch = write.patch;
  if (!write.plain_merge || patch.does_more || !patch.status) return PassReason::unsupported;
  if (!write.own_token) return PassReason::token;
  if (!pod.status || !keeps_labels(patch, pod)) return PassReason::changed;

  const auto before = parse_status(shown);
  const auto after = parse_status(*patch.status);
  if (!before || !after) return PassReason::unreadable;
  if (after->shape != before->shape) return PassReason::changed;
  const auto positions = {std::pair(before->xlog_location, after->xlog_location),
                          std::pair(before->receive_lsn, after->receive_lsn),
                          std::pair(before->replay_lsn, after->replay_lsn)};
  for (const auto& [from, to] : positions) {
    if (from && !to) return PassReason::changed;
    if (to < from) return PassReason::backwards;  // a rewind, which every reader must learn of at once
  }
  return std::nullopt;
}

}  // namespace hush::model
