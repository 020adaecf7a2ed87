#include "injector/inject/resources.hpp"

#include <array>
#include <cmath>

#include <fmt/core.h>

#include "injector/inject/container.hpp"
#include "injector/inject/limits.hpp"

namespace hush::inject {
namespace {

constexpr long double kMebibyte = 0x1p20L * 1000;
constexpr std::string_view kStorage = "ephemeral-storage";

// A request and a limit for one resource, in thousandths. Zero means that it is not set.
struct Share {
  long double request = 0;
  long double limit = 0;
};

// What the pod's own containers take of one resource, and what is allowed.
struct Usage {
  std::string_view resource;
  Limits limits;
  Share running;  // the sum over those that run beside the agent
  Share of_pod;   // its pod-level resources
  long double largest_limit = 0;
  bool any = false;
  bool all_limited = true;
  bool all_equal = true;
};

Share share_in(JsonView resources, std::string_view resource) {
  return {amount(resources["requests"][resource]), amount(resources["limits"][resource])};
}

Usage measure(JsonView spec, const Config& config, std::string_view resource) {
  Usage usage{.resource = resource, .of_pod = share_in(spec["resources"], resource)};
  if (config.limit_ranges) usage.limits = read_limits(*config.limit_ranges, resource);
  for (const JsonView container : other_containers(spec)) {
    // The API server's defaults, for a manifest that has not had them yet.
    Share share = share_in(container["resources"], resource);
    if (!container["resources"]["requests"][resource].exists())
      share.request = share.limit > 0 ? share.limit : usage.limits.default_request;
    if (share.limit == 0) share.limit = usage.limits.default_limit;

    usage.any = usage.any || share.request + share.limit > 0;
    usage.all_limited = usage.all_limited && share.limit > 0;
    usage.all_equal = usage.all_equal && share.limit > 0 && share.request == share.limit;
    usage.largest_limit = std::max(usage.largest_limit, share.limit);
    const bool ends_first = spec["initContainers"].find("name", container["name"].text()).exists() &&
                            container["restartPolicy"].text() != "Always";
    if (!ends_first)
      usage.running = {usage.running.request + share.request, usage.running.limit + share.limit};
  }
  // LimitRanges that cannot be seen still admit the pod's own containers, so they allow this much.
  if (!config.limit_ranges && usage.all_limited && resource != kStorage) {
    usage.limits.most = std::max(usage.largest_limit, share_in(config.resources, resource).request);
    if (usage.running.request > 0)
      usage.limits.ratio = std::max(usage.running.limit / usage.running.request, 1.0L);
  }
  return usage;
}

// What the sidecars may take together.
Share room_in(const Usage& usage) {
  const long double most = usage.limits.most_for_pod;
  if (usage.of_pod.request == 0 && usage.of_pod.limit == 0)
    return {most - usage.running.request, most - usage.running.limit};
  const long double request = usage.of_pod.request > 0 ? usage.of_pod.request : usage.of_pod.limit;
  return {request - usage.running.request,
          usage.of_pod.limit > 0 ? usage.of_pod.limit : most - usage.running.limit};
}

// The smallest request that goes with a limit, in whole millicores or MiB.
long double least_request(long double limit, const Usage& usage) {
  const long double ratio = usage.limits.ratio;
  const long double step = usage.resource == "cpu" ? 1 : kMebibyte;
  // The API server divides in floating point, and so may refuse a fraction that is met exactly.
  const long double margin = std::trunc(ratio) == ratio ? 0 : 1e-6L;
  return std::min(limit, std::ceil(limit / ratio / step + margin) * step);
}

// The highest limit that needs no larger request than the configuration reserves.
long double affordable_limit(JsonView wanted, const Usage& usage, bool guaranteed) {
  const long double request = std::max({amount(wanted["reserved"][usage.resource]),
                                        amount(wanted["requests"][usage.resource]), usage.limits.least});
  const long double ratio = guaranteed ? 1 : usage.limits.ratio;
  const long double step = usage.resource == "cpu" ? 1 : kMebibyte;
  const long double margin = std::trunc(ratio) == ratio ? 0 : 1e-3L;  // as in least_request
  return std::max(request, std::floor(request * ratio / step - margin) * step);
}

std::optional<Share> fit(Share wanted, const Usage& usage, Share room, bool equal) {
  const Limits& limits = usage.limits;
  Share share{std::max(wanted.request, limits.least), 0};
  if (wanted.limit > 0) {
    // With less, the agent would run out of memory, or be throttled while the leader lock waits.
    const long double floor = usage.resource == "cpu" ? std::min({50.0L, wanted.limit, limits.most})
                                                      : std::min(wanted.request, 32 * kMebibyte);
    share.limit = std::min({std::max(wanted.limit, limits.least), limits.most, room.limit});
    if (equal || least_request(share.limit, usage) > room.request)
      share.limit = std::min(share.limit, room.request);
    if (share.limit < std::max(floor, limits.least)) return std::nullopt;
    share.request =
        equal ? share.limit : std::clamp(share.request, least_request(share.limit, usage), share.limit);
  }
  return share.request <= room.request ? std::optional(share) : std::nullopt;
}

// Formats an amount as a quantity, in the configuration's own spelling if it names that amount.
json::value spell(long double thousandths, std::string_view resource, JsonView wanted) {
  for (const std::string_view kind : {"requests", "limits"}) {
    if (amount(wanted[kind][resource]) == thousandths) return wanted[kind][resource].copy();
  }
  const auto whole = [&](long double unit) { return static_cast<std::int64_t>(thousandths / unit); };
  if (resource == "cpu") return json::string(fmt::format("{}m", whole(1)));
  if (std::fmod(thousandths, kMebibyte) == 0) return json::string(fmt::format("{}Mi", whole(kMebibyte)));
  return json::string(std::to_string(whole(1000)));
}

class Sizer {
 public:
  Sizer(JsonView spec, const Config& config)
      : usages_{measure(spec, config, "cpu"), measure(spec, config, "memory"),
                measure(spec, config, kStorage)},
        sees_limit_ranges_(config.limit_ranges.has_value()) {
    std::ranges::transform(usages_, rooms_.begin(), room_in);
  }

  // Takes one container's resources out of a part of the room that is left.
  std::optional<json::value> take(JsonView wanted, long double part) {
    const bool guaranteed = !has_pod_level() && cpu().all_equal && memory().all_equal;
    json::value resources = json::object{};
    for (std::size_t index = 0; index < usages_.size(); ++index) {
      const Usage& usage = usages_.at(index);
      Share& room = rooms_.at(index);
      Share asked = ask(wanted, usage);
      if (usage.resource != kStorage)
        asked.limit = std::min(asked.limit, affordable_limit(wanted, usage, guaranteed));
      if (asked.request + asked.limit == 0) continue;
      const long double step = usage.resource == "cpu" ? 1 : 1000;
      const auto part_of = [&](long double all) { return std::floor(all * part / step) * step; };
      const auto share = fit(asked, usage, {part_of(room.request), part_of(room.limit)},
                             guaranteed && usage.resource != kStorage);
      if (!share) return std::nullopt;
      room = {room.request - share->request, room.limit - share->limit};
      for (const auto& [kind, size] : {std::pair{"requests", share->request}, {"limits", share->limit}}) {
        if (size > 0)
          set(ensure_object(resources, {kind}), usage.resource, spell(size, usage.resource, wanted));
      }
    }
    return resources;
  }

 private:
  [[nodiscard]] const Usage& cpu() const { return usages_[0]; }
  [[nodiscard]] const Usage& memory() const { return usages_[1]; }
  [[nodiscard]] bool has_pod_level() const {
    return cpu().of_pod.request + cpu().of_pod.limit + memory().of_pod.request + memory().of_pod.limit > 0;
  }

  // What is asked for before the limits are applied.
  [[nodiscard]] Share ask(JsonView wanted, const Usage& usage) const {
    Share share = share_in(wanted, usage.resource);
    const bool needs_limit = sees_limit_ranges_ && usage.all_limited &&
                             (usage.limits.ratio < kUnbounded || usage.limits.default_limit > 0);
    if (usage.resource == kStorage) {
      // The kubelet holds the whole pod to the sum of the limits that are named, and would evict the
      // database.
      if (!usage.all_limited) share.limit = 0;
      // A ratio refuses a container that names no amount. Logs count, so the limit is a wide one.
      const bool must_name = usage.all_limited && usage.limits.ratio < kUnbounded;
      if (share.limit == 0 && must_name) share.limit = std::max(share.request, 256 * kMebibyte);
      if (share.request == 0) share.request = share.limit;
      return share;
    }
    // Pod-level resources decide the class, and the containers' requests must fit within them.
    if (has_pod_level() && !needs_limit && usage.limits.default_request == 0) return {};
    if (!has_pod_level() && !cpu().any && !memory().any) return {};
    // A throttled gate would delay the leader lock. But where every container has a CPU limit, a quota may
    // demand one, and would refuse the pod.
    if (usage.resource == "cpu" && !usage.all_limited) share.limit = 0;
    return share;
  }

  std::array<Usage, 3> usages_;
  std::array<Share, 3> rooms_;
  bool sees_limit_ranges_;
};

}  // namespace

json::value wait_resources(JsonView agent, JsonView patroni) {
  json::value resources = json::object{};
  for (const std::string_view name : {std::string_view("cpu"), std::string_view("memory"), kStorage}) {
    const Share ours = share_in(agent, name);
    Share theirs = share_in(patroni, name);
    if (!patroni["requests"][name].exists()) theirs.request = theirs.limit;
    const bool is_more = ours.request > theirs.request || (theirs.limit > 0 && ours.limit > theirs.limit);
    for (const std::string_view kind : {"requests", "limits"}) {
      if (const JsonView size = (is_more ? patroni : agent)[kind][name]; size.exists())
        set(ensure_object(resources, {kind}), name, size.copy());
    }
  }
  return resources;
}

std::optional<SidecarResources> sidecar_resources(JsonView spec, const Config& config) {
  if (config.spare) {
    Sizer sizer(spec, config);
    const auto spare = sizer.take(config.spare_resources, 0.5L);
    if (const auto agent = sizer.take(config.resources, 1); agent && spare)
      return SidecarResources{*agent, spare};
  }
  const auto agent = Sizer(spec, config).take(config.resources, 1);
  return agent ? std::optional(SidecarResources{*agent, std::nullopt}) : std::nullopt;
}

}  // namespace hush::inject
