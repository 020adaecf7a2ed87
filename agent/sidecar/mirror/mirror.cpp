#include "sidecar/mirror/mirror.hpp"

#include "net/backoff.hpp"

namespace hush::mirror {

Mirror::Write::Write(Mirror& mirror) : mirror_(mirror) {
  ++mirror_.writes_begun_;
  ++mirror_.writes_in_flight_;
  mirror_.written_past_gate_.reset();
}

Mirror::Write::~Write() {
  // Otherwise a change from A to B and back could be absorbed against A, and leave the pod at B.
  if (!known_) mirror_.refresh();
  --mirror_.writes_in_flight_;
  mirror_.changed_.notify();
}

void Mirror::Write::applied(rules::Pod reply) {
  known_ = true;
  const auto name = reply.name;
  if (mirror_.members_.merge(std::move(reply))) mirror_.announce("MODIFIED", name);
}

Mirror::Mirror(kube::Client& client, std::string name_space, rules::Pod own)
    : client_(client), name_space_(std::move(name_space)), outside_(std::move(own)) {}

void Mirror::follow(rules::Labels selector) {
  outside_ = self();
  selector_ = std::move(selector);
  members_ = {};
  up_ = false;
  first_attempt_ = true;
  refresh();
}

void Mirror::refresh() {
  ++refreshes_;
  listing_ = true;
  if (watch_) watch_->stop();
  changed_.notify();
}

const rules::Pod* Mirror::own() const {
  const auto* pod = members_.find(outside_.name);
  return pod != nullptr && pod->uid == outside_.uid ? pod : nullptr;
}

void Mirror::saw_self(rules::Pod pod) {
  if (pod.uid != outside_.uid) return;
  outside_ = std::move(pod);
  changed_.notify();
}

void Mirror::lay(const rules::Pod& pod, std::string status) {
  members_.lay(pod, std::move(status));
  changed_.notify();
}

void Mirror::lift(std::string_view name, rules::ResourceVersion from) {
  members_.lift(name, from);
  changed_.notify();
}

void Mirror::announce(std::string_view type, const std::string& name) {
  on_event(members_.event_json(type, *members_.find(name)));
  changed_.notify();
}

void Mirror::apply(const kube::Event& event) {
  auto pod = or_fail(rules::parse_pod(event.object));
  if (event.type == kube::Event::Type::deleted) {
    if (members_.remove(pod)) on_event(members_.event_json("DELETED", pod));
    changed_.notify();
    return;
  }
  const auto* held = own();
  if (held != nullptr && pod.uid == held->uid && pod.version > held->version && pod.status != held->status &&
      writes_in_flight_ == 0) {
    written_past_gate_ = Clock::now();
  }
  const auto name = pod.name;
  if (members_.update(std::move(pod)))
    announce(event.type == kube::Event::Type::added ? "ADDED" : "MODIFIED", name);
}

// Returns when it is time to list again.
Task<> Mirror::list_and_watch() {
  const auto refreshes = refreshes_;
  const kube::Collection collection{kube::path("v1", name_space_, "pods"), rules::to_selector(*selector_)};
  std::vector<rules::Pod> pods;
  const std::function<void(std::string_view)> collect = [&](std::string_view json) {
    pods.push_back(or_fail(rules::parse_pod(json)));
  };
  listing_ = true;
  const auto version_text = co_await kube::list(client_, collection, collect, 0);
  if (refreshes != refreshes_) co_return;  // this list may be older than the doubt that it has to settle

  const auto version = rules::parse_version(version_text);
  if (!version) throw Failure("the list's resourceVersion is not a number");
  if (members_.replace(std::move(pods), *version)) on_event(std::nullopt);
  up_ = true;
  listing_ = first_attempt_ = false;
  trouble_.clear("the cluster's pods can be watched again");
  changed_.notify();

  watch_ = std::make_unique<kube::Watch>(client_, collection, version_text);
  for (;;) {
    const auto event = co_await watch_->next();
    if (!event) co_return;
    apply(*event);
  }
}

Task<> Mirror::run() {
  while (!selector_) co_await changed_.wait();
  net::Backoff backoff(250ms, 5s);
  for (;;) {
    const auto began = Clock::now();
    const auto refreshes = refreshes_;
    try {
      co_await list_and_watch();
    } catch (const Failure& failure) {
      up_ = first_attempt_ = false;
      trouble_.report(std::string("cannot watch the cluster's pods: ") + failure.what());
      changed_.notify();
    }
    watch_.reset();
    listing_ = true;
    if (Clock::now() - began > 5s) backoff.reset();
    // A refresh is wanted at once. A watch that fails or expires as soon as it starts must not spin.
    if (!up_ || refreshes == refreshes_) co_await net::sleep(backoff.next());
  }
}

}  // namespace hush::mirror
