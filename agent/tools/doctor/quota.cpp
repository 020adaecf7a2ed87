#include "tools/doctor/quota.hpp"

#include <cmath>

#include <fmt/core.h>

#include "base/names.hpp"
#include "injector/inject/resources.hpp"
#include "tools/terminal/human.hpp"

namespace hush::doctor {
namespace {

long double quantity(JsonView text) {
  return text.exists() ? inject::parse_quantity(text.copy()).value_or(0) : 0;
}

// In thousandths, the finest that Kubernetes counts, so that a quota that is just enough is enough.
long double rounded(long double amount) {
  return std::round(amount * 1000);
}

std::string spell(std::string_view resource, long double amount) {
  if (resource.ends_with("cpu")) return fmt::format("{:.0f}m", rounded(amount));
  return terminal::bytes(static_cast<std::uint64_t>(amount));
}

void charge(Usage& usage, JsonView pod, long double sign) {
  for (const auto container : {kSidecar, kSpare}) {
    const JsonView resources = pod["spec"]["initContainers"].find("name", container)["resources"];
    // A LimitRange can give them the last of these.
    for (const std::string name : {"cpu", "memory", "ephemeral-storage"}) {
      usage[name] += sign * quantity(resources["requests"][name]);
      usage["requests." + name] += sign * quantity(resources["requests"][name]);
      usage["limits." + name] += sign * quantity(resources["limits"][name]);
    }
  }
}

}  // namespace

void add_agent_usage(Usage& usage, JsonView pod, JsonView replaced) {
  charge(usage, pod, 1);
  charge(usage, replaced, -1);
}

std::string describe_requests(Usage usage) {
  return fmt::format("{} of CPU and {} of memory", spell("cpu", usage["requests.cpu"]),
                     spell("memory", usage["requests.memory"]));
}

Issues check_quota(JsonView quota, const Usage& extra) {
  Issues issues;
  for (const auto& [resource, needed] : extra) {
    const JsonView hard = quota["status"]["hard"][resource];
    const long double left = std::max(quantity(hard) - quantity(quota["status"]["used"][resource]), 0.0L);
    if (!hard.exists() || rounded(needed) <= rounded(left)) continue;
    // Which pods a scope covers is the API server's to say.
    const bool scoped = quota["spec"]["scopes"].exists() || quota["spec"]["scopeSelector"].exists();
    issues.push_back(
        {scoped ? Verdict::warning : Verdict::failure, quota.qualified_name(),
         fmt::format("The agents need {} of {}, and this quota has {} left{}.", spell(resource, needed),
                     resource, spell(resource, left), scoped ? ", if its scope covers them" : ""),
         "Raise the quota first, or a pod that you delete cannot come back."});
  }
  return issues;
}

}  // namespace hush::doctor
