#include "tools/rollout/quota.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "base/quantity.hpp"
#include "tools/terminal/human.hpp"

namespace hush::rollout {
namespace {

// In thousandths, the finest that Kubernetes counts.
long double thousandths(JsonView quantity) {
  return std::round(parse_quantity(quantity.text()).value_or(0) * 1000);
}

// What a quota charges a pod for a resource such as "limits.cpu".
long double charge(JsonView pod, std::string_view resource) {
  if (resource == "pods" || resource == "count/pods") return 1000;
  const bool limit = resource.starts_with("limits.");
  if (limit || resource.starts_with("requests.")) resource.remove_prefix(resource.find('.') + 1);
  const auto amount = [&](JsonView container) {
    const JsonView request = container["resources"]["requests"][resource];
    return thousandths(limit || !request.exists() ? container["resources"]["limits"][resource] : request);
  };
  long double running = 0;
  long double starting = 0;
  for (const JsonView container : pod["spec"]["initContainers"].items()) {
    starting = std::max(starting, running + amount(container));
    if (container["restartPolicy"].text() == "Always") running += amount(container);
  }
  for (const JsonView container : pod["spec"]["containers"].items()) running += amount(container);
  return std::max(running, starting);
}

}  // namespace

std::optional<Obstacle> why_no_room(const boost::json::array& quotas, const std::vector<Manifests>& replaced,
                                    std::string_view refusal) {
  for (const JsonView quota : quotas) {
    const bool scoped = quota["spec"]["scopes"].exists() || quota["spec"]["scopeSelector"].exists();
    if (scoped && refusal.find("quota: " + quota.name() + ',') == std::string_view::npos) continue;
    for (const auto& hard : quota["status"]["hard"].members()) {
      const std::string_view resource = hard.key();
      long double left = thousandths(hard.value()) - thousandths(quota["status"]["used"][resource]);
      long double lack = 0;
      for (const Manifests& each : replaced) {
        const long double added = charge(each.next, resource) - charge(each.pod, resource);
        if (charge(each.next, resource) > 0) lack = std::max(lack, added - left);
        left -= std::max(added, 0.0L);
      }
      if (lack <= 0) continue;
      const bool in_bytes = resource.ends_with("memory") || resource.ends_with("storage");
      return Obstacle{
          Obstacle::Kind::no_room,
          fmt::format("its new pods would not fit the quota {}; raise {} by {}", quota.name(), resource,
                      in_bytes ? terminal::bytes(static_cast<std::uint64_t>(lack / 1000))
                               : fmt::format("{:g}", static_cast<double>(lack / 1000)))};
    }
  }
  return std::nullopt;
}

}  // namespace hush::rollout
