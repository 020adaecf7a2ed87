#include "sidecar/gate/route.hpp"

#include <algorithm>

#include "kube/client.hpp"

namespace hush::gate {
namespace {

using Segments = std::vector<std::string>;

// Only the exact requests that Patroni makes. A field selector, a page or another format is passed.
Route route_pod_collection(const net::Head& request, const net::Target& target) {
  const auto parameter = [&](const std::string& name) {
    const auto found = target.query.find(name);
    return found == target.query.end() ? std::string() : found->second;
  };
  const auto accept = net::header(request.headers, "Accept");
  auto selector = model::parse_selector(parameter("labelSelector"));
  if (!selector || !(accept.empty() || accept == "*/*" || accept == kube::kJson)) return Pass{};
  if (target.query.size() == 1) return ListPods{std::move(*selector)};

  const auto watch = parameter("watch");
  const auto version = model::parse_version(parameter("resourceVersion"));
  if (target.query.size() == 3 && (watch == "True" || watch == "true") && version)
    return WatchPods{std::move(*selector), *version};
  return Pass{};
}

bool is_merge(const net::Head& request) {
  const auto type = net::header(request.headers, "Content-Type");
  return request.method == "PATCH" && (type == kube::kStrategicMergePatch || type == kube::kMergePatch);
}

// Headers that change who asks, or how the body is to be read or sent.
bool has_special_header(const net::Head& request) {
  return std::ranges::any_of(
      std::to_array<std::string_view>(
          {"Impersonate-User", "Content-Encoding", "Expect", "If-Match", "Upgrade"}),
      [&](std::string_view name) { return !net::header(request.headers, name).empty(); });
}

}  // namespace

bool from_patroni(const net::Head& request) {
  return net::header(request.headers, "User-Agent").starts_with("Patroni/");
}

bool writes_lock_object(const net::Head& request) {
  const auto path = net::path_of(request.target);
  return request.method != "GET" &&
         (path.find("/endpoints") != std::string::npos || path.find("/configmaps") != std::string::npos);
}

Route route(const net::Head& request, Caller caller, const std::string& name_space,
            const std::string& pod_name) {
  // The leader lock's renewals are most of the traffic, and need no closer look.
  const bool may_name_pods =
      request.target.find("/pods") != std::string::npos || request.target.find('%') != std::string::npos;
  if (request.method != "GET" && !may_name_pods) return Pass{};

  const auto target = net::parse_target(request.target);
  if (!target) return Pass{};
  const auto& path = target->segments;

  if (request.method == "GET") {
    if (!caller.patroni || !request.keep_alive || has_special_header(request)) return Pass{};
    if (path == Segments{"api", "v1", "namespaces", "default", "endpoints", "kubernetes"})
      return FindApiServers{};
    if (path != Segments{"api", "v1", "namespaces", name_space, "pods"}) return Pass{};
    auto chosen = route_pod_collection(request, *target);
    const bool watch = std::holds_alternative<WatchPods>(chosen);
    return caller.own_token || (caller.unproved_token && watch) ? chosen : Pass{};
  }

  Segments own_pod{"api", "v1", "namespaces", name_space, "pods", pod_name};
  const bool whole_pod = path == own_pod;
  own_pod.emplace_back("status");
  if ((request.method != "PATCH" && request.method != "PUT") || !(whole_pod || path == own_pod))
    return Pass{};
  const bool has_query = !target->query.empty();
  return WriteOwnPod{whole_pod && !has_query && is_merge(request) && !has_special_header(request), has_query};
}

}  // namespace hush::gate
