#include "sidecar/mirror/source.hpp"

#include <utility>

#include <boost/json/serialize.hpp>

#include "kube/compression.hpp"
#include "kube/wire.hpp"

namespace hush::mirror {
namespace {

namespace act = machines::act;
using machines::Machine;
using machines::Turn;
using Setback = machines::Mirror::Setback;

// The longest that the API server leaves Patroni's own watch open.
constexpr Duration kWatchLength = 1h;

Setback setback_of(const Failure& failure) {
  if (failure.kind != Failure::Kind::bad_message) return Setback::passing;
  return failure.status == 413 ? Setback::too_large : Setback::unreadable;
}

model::Pod read_pod(std::string_view json) {
  auto pod = model::parse_pod(json);
  if (!pod) throw net::bad_message(400, pod.error().message);
  return *std::move(pod);
}

}  // namespace

Source::Source(Executor executor, Driver& driver, kube::Client client, std::string name_space,
               Bytes largest_list)
    : executor_(std::move(executor)),
      driver_(driver),
      name_space_(std::move(name_space)),
      largest_list_(largest_list),
      client_(std::move(client)) {
  driver.on<act::ListPods>([this](auto& order) { net::spawn(executor_, list(std::move(order))); });
  driver.on<act::ReadPod>([this](auto& order) { net::spawn(executor_, read(std::move(order.name))); });
  driver.on<act::WriteStatus>([this](auto& order) { net::spawn(executor_, write(std::move(order))); });
  driver.on<act::OpenWatch>([this](auto& order) {
    watches_[order.watch];
    net::spawn(executor_, watch(std::move(order)));
  });
  driver.on<act::CloseWatch>([this](const auto& order) {
    if (auto closed = watches_.extract(order.watch); closed && closed.mapped()) closed.mapped()->close();
  });
}

Task<> Source::list(act::ListPods order) {
  std::vector<model::Pod> pods;
  std::optional<model::ResourceVersion> version;
  std::string cause = "the list's resourceVersion is not a number";
  auto setback = Setback::unreadable;
  try {
    net::Request request;
    request.target =
        kube::target_for({kube::path("v1", name_space_, "pods"), model::to_selector(order.selector)});
    auto reply = co_await client_.open(std::move(request));
    auto body = co_await reply.reader.read_body(largest_list_.count);
    client_.release(reply);
    body = kube::uncompressed(reply.head.headers, std::move(body), largest_list_.count);
    const auto collect = [&](std::string_view json) { pods.push_back(read_pod(json)); };
    version = model::parse_version(kube::read_page(std::move(body), collect).version);
  } catch (const Failure& failure) {
    setback = setback_of(failure);
    cause = setback != Setback::too_large
                ? failure.what()
                : fmt::format(
                      "their list is larger than {}, so Patroni's requests are passed, and the next try is "
                      "in five minutes",
                      hush::to_string(largest_list_));
  }
  driver_.tell([&](Machine& machine, Turn& turn) {
    version ? machine.mirror.listed(turn, order.list, std::move(pods), *version)
            : machine.mirror.list_failed(turn, order.list, cause, setback);
  });
}

Task<> Source::watch(act::OpenWatch order) {
  const auto id = order.watch;
  bool expired = false;
  auto setback = Setback::passing;
  std::string cause = "the API server ended the watch";
  std::optional<net::Reply> reply;
  std::string pending;
  try {
    const kube::Collection pods{kube::path("v1", name_space_, "pods"), model::to_selector(order.selector)};
    const auto after = std::to_string(order.after.number);
    reply = co_await kube::open_watch(client_, pods, after, kWatchLength);
    if (!watches_.contains(id)) co_return;
    watches_[id] = reply->stream;
    driver_.tell([&](Machine& machine, Turn& turn) { machine.mirror.watch_opened(turn, id); });
    for (;;) {
      const auto line = co_await kube::next_line(*reply, pending);
      if (!line) break;
      if (line->type == "BOOKMARK") {
        driver_.machine().mirror.watch_bookmark(
            id, model::parse_version(line->version).value_or(model::ResourceVersion{}));
        continue;
      }
      auto pod = read_pod(line->object);
      driver_.tell([&](Machine& machine, Turn&) {
        machine.mirror.watch_event(id, std::move(pod), line->type == "DELETED");
      });
    }
    client_.release(*reply);
  } catch (const Failure& failure) {
    expired = failure.refused(kube::kExpired);
    setback = setback_of(failure);
    cause = failure.what();
  }
  if (expired && reply) {
    try {
      // The end of the reply follows the error at once, and then the connection is good for the list.
      reply->stream.expire_after(1s);
      co_await reply->reader.read_body(largest_list_.count);
      client_.release(*reply);
    } catch (const Failure& failure) {
      cause = failure.what();
    }
  }
  watches_.erase(id);
  driver_.tell(
      [&](Machine& machine, Turn& turn) { machine.mirror.watch_ended(turn, id, expired, cause, setback); });
}

Task<> Source::read(std::string name) {
  try {
    const auto path = kube::path("v1", name_space_, "pods", name);
    const auto json = co_await client_.get(path);
    auto pod = read_pod(json);
    driver_.tell([&](Machine& machine, Turn& turn) { machine.mirror.pod_read(turn, std::move(pod)); });
  } catch (const Failure& failure) {
    log::debug("cannot read pod {}: {}", name, failure.what());
    driver_.tell(
        [&](Machine& machine, Turn& turn) { machine.mirror.read_failed(turn, name, failure.refused(404)); });
  }
}

Task<> Source::write(act::WriteStatus order) {
  using boost::json::object;
  machines::WriteOutcome outcome;
  try {
    const auto path = kube::path("v1", name_space_, "pods", driver_.self().name);
    const auto patch = boost::json::serialize(
        object{{"metadata", object{{"resourceVersion", std::to_string(order.precondition.number)},
                                   {"annotations", object{{"status", order.status}}}}}});
    const auto json = co_await client_.send("PATCH", path, kube::kMergePatch, patch);
    outcome.pod = read_pod(json);
  } catch (const Failure& failure) {
    log::debug("cannot write the pod's status annotation: {}", failure.what());
  }
  driver_.tell([&](Machine& machine, Turn& turn) {
    machine.absorber.write_ended(turn, machines::kOwnWrite, std::move(outcome));
  });
}

}  // namespace hush::mirror
