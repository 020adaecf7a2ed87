#include "tools/doctor/refusal.hpp"

#include <array>
#include <utility>

namespace hush::doctor {

Refusal read_refusal(std::string_view words) {
  using By = Refusal::By;
  constexpr auto kSigns = std::to_array<std::pair<std::string_view, By>>({
      {"cannot create resource", By::rbac},
      {"exceeded quota: ", By::quota},
      {" per Container", By::limit_range},
      {" per Pod", By::limit_range},
      // Of a hook or a probe on an ordinary init container.
      {"without restartPolicy=Always", By::lost_restart_policy},
  });
  Refusal refusal{.cause = std::string(words)};
  for (const auto& [sign, by] : kSigns) {
    if (words.find(sign) != std::string_view::npos) refusal.by = by;
  }
  for (const std::string_view lead : {"is invalid: ", "is forbidden: "}) {
    if (const auto at = words.find(lead); at != std::string_view::npos)
      refusal.cause = words.substr(at + lead.size());
  }
  return refusal;
}

}  // namespace hush::doctor
