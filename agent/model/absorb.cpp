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

std::optional<Reason> why_no_candidate(const PodWrite& write, const Pod& pod, std::string_view shown) {
  const auto& patch = write.patch;
  if (!write.plain_merge || patch.does_more || !patch.status) return Reason::unsupported;
  if (!write.own_token) return Reason::token;
  if (!pod.status || !keeps_labels(patch, pod)) return Reason::changed;

  const auto before = parse_status(shown);
  const auto after = parse_status(*patch.status);
  if (!before || !after) return Reason::unreadable;
  if (after->shape != before->shape) return Reason::changed;
  // So the annotation stays a lower bound, and a rewind is written at once.
  if (after->xlog_location < before->xlog_location || after->receive_lsn < before->receive_lsn ||
      after->replay_lsn < before->replay_lsn) {
    return Reason::backwards;
  }
  return std::nullopt;
}

}  // namespace hush::model
