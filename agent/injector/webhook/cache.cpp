#include "injector/webhook/cache.hpp"

#include "base/log.hpp"
#include "net/backoff.hpp"

namespace hush::webhook {
namespace {

// Without the parts that are large and of no use here.
void store(Cache::Objects& objects, std::string_view text) {
  const boost::json::value whole = parse_json(text);
  const JsonView view = whole;
  objects[view.qualified_name()] = {{"metadata",
                                     {{"name", view.name()},
                                      {"namespace", view.namespace_name()},
                                      {"labels", view["metadata"]["labels"].copy()}}},
                                    {"spec", view["spec"].copy()},
                                    {"status", view["status"].copy()},
                                    {"subjects", view["subjects"].copy()}};
}

}  // namespace

Task<> Cache::follow() {
  log::Trouble trouble;
  net::Backoff backoff(1s, 30s);
  for (;;) {
    try {
      const std::string version = co_await list();
      trouble.clear(collection_.path + " can be read again");
      co_await watch(version);
      backoff.reset();
    } catch (const std::runtime_error& error) {
      trouble.report("cannot follow " + collection_.path + ": " + error.what());
    }
    const Duration pause = backoff.next();
    co_await net::sleep(pause);
  }
}

Task<std::string> Cache::list() {
  Objects fresh;
  const std::function<void(std::string_view)> keep = [&](std::string_view item) { store(fresh, item); };
  std::string version = co_await kube::list(api_, collection_, keep);
  objects_ = std::move(fresh);
  has_listed_ = true;
  on_change_();
  co_return version;
}

Task<> Cache::watch(std::string version) {
  kube::Watch changes(api_, collection_, std::move(version));
  for (;;) {
    const std::optional<kube::Event> event = co_await changes.next();
    if (!event) co_return;
    if (event->type == kube::Event::Type::deleted) {
      objects_.erase(JsonView(parse_json(event->object)).qualified_name());
    } else {
      store(objects_, event->object);
    }
    on_change_();
  }
}

std::vector<boost::json::value> Cache::in_namespace(std::string_view name_space) const {
  const std::string prefix = std::string(name_space) + '/';
  std::vector<boost::json::value> found;
  for (auto at = objects_.lower_bound(prefix); at != objects_.end() && at->first.starts_with(prefix); ++at)
    found.push_back(at->second);
  return found;
}

}  // namespace hush::webhook
