#include "sidecar/worker/list_check.hpp"

#include <algorithm>

#include "base/json.hpp"
#include "kube/compression.hpp"

namespace hush::worker {
namespace {

// The API server reads and filters the namespace as it does for Patroni's selector, but sends nothing back.
constexpr std::string_view kMatchesNothing = "patroni-hush/list-check=true";
// The data of a ConfigMap could take the worker past its memory limit.
constexpr const char* kMetadataOnly =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
constexpr std::size_t kLargestKeptList = std::size_t{2} << 20;

// Returns the list if it is to be kept.
Task<std::string> list(kube::Client& client, std::string target, Duration limit, bool keep) {
  const auto deadline = Clock::now() + limit;
  net::Request request{.target = std::move(target)};
  if (keep) request.headers.emplace_back("Accept", kMetadataOnly);
  auto reply = co_await client.open(std::move(request));
  reply.stream.expire_at(deadline);
  std::string body;
  if (keep) {
    body = co_await reply.reader.read_body(kLargestKeptList);
    body = kube::uncompressed(reply.head.headers, std::move(body), kLargestKeptList);
  }
  while (!keep && !reply.reader.done()) {
    reply.reader.take();
    co_await reply.reader.read_more();
  }
  reply.stream.close();
  if (Clock::now() > deadline) throw Failure("a list took more than " + hush::to_string(limit));
  co_return body;
}

// Patroni sets this annotation before it bootstraps a cluster, and keeps it.
bool holds_a_cluster(std::string_view list) {
  const auto objects = parse_json(list);
  return std::ranges::any_of(JsonView(objects)["items"].items(),
                             [](JsonView object) { return object.annotation("initialize").exists(); });
}

}  // namespace

Task<> check_lists(kube::Client& client, std::string name_space, std::string selector, Duration limit) {
  const auto query = "?labelSelector=" + net::percent_encode(selector.empty() ? kMatchesNothing : selector);
  co_await list(client, kube::path("v1", name_space, "pods") + query, limit, false);

  // Most pods may list only one kind of lock object. A refusal of the other does not matter, provided that
  // the one that works is Patroni's.
  std::optional<Failure> forbidden;
  bool found = false;
  for (const std::string_view resource : {"endpoints", "configmaps"}) {
    try {
      const auto objects = co_await list(client, kube::path("v1", name_space, resource) + query, limit, true);
      found = selector.empty() || holds_a_cluster(objects);
    } catch (const Failure& failure) {
      if (!failure.refused(403)) throw;
      forbidden = failure;
    }
  }
  if (forbidden && !found) throw Failure(*forbidden);
}

}  // namespace hush::worker
