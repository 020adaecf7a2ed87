#include "injector/webhook/cache.hpp"

#include "base/log.hpp"
#include "net/backoff.hpp"

namespace hush::webhook {
namespace {

// Without the parts that are large and of no use here.
std::optional<boost::json::value> trimmed(JsonView object) {
  return boost::json::value{{"metadata",
                             {{"name", object.name()},
                              {"namespace", object.namespace_name()},
                              {"labels", object["metadata"]["labels"].copy()}}},
                            {"spec", object["spec"].copy()},
                            {"status", object["status"].copy()},
                            {"subjects", object["subjects"].copy()}};
}

}  // namespace

Cache::Cache(kube::Client& api, kube::Collection collection, std::function<void()> on_change)
    : store_(trimmed),
      informer_(api, std::move(collection), store_.handlers()),
      on_change_(std::move(on_change)) {}

Task<> Cache::follow() {
  const std::string& path = informer_.collection().path;
  log::Trouble trouble;
  net::Backoff backoff(1s, 30s);
  for (;;) {
    try {
      const bool watching = !informer_.list_due();
      co_await informer_.step();
      // A list proves nothing: it may be the watch that is refused.
      if (watching) backoff.reset();
      has_listed_ = true;
      trouble.clear(path + " can be read again");
      on_change_();
      continue;
    } catch (const std::runtime_error& error) {
      trouble.report("cannot follow " + path + ": " + error.what());
    }
    informer_.relist();
    co_await net::sleep(backoff.next());
  }
}

std::vector<boost::json::value> Cache::in_namespace(std::string_view name_space) const {
  const std::string prefix = std::string(name_space) + '/';
  std::vector<boost::json::value> found;
  for (auto at = objects().lower_bound(prefix); at != objects().end() && at->first.starts_with(prefix); ++at)
    found.push_back(at->second);
  return found;
}

}  // namespace hush::webhook
