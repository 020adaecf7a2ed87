#include "sidecar/gate/dispatcher.hpp"

namespace hush::gate {

using machines::Id;
using machines::Machine;
using machines::Turn;

Dispatcher::Dispatcher(mirror::Driver& driver) : driver_(driver) {
  driver.on<machines::act::Answer>([this](auto& answer) {
    const auto request = answer.request;
    answers_[request] = std::move(answer);
    answered_.notify();
  });
  driver.on<machines::act::EndWatch>([this](const auto& order) { end_watch(order.watch); });
}

void Dispatcher::end_watch(Id watch) {
  watches_.erase(watch);
  driver_.changed().notify();
}

Task<machines::act::Answer> Dispatcher::answer_to(Id request) {
  while (!answers_.contains(request)) co_await answered_.wait();
  co_return std::move(answers_.extract(request).mapped());
}

Task<machines::act::Answer> Dispatcher::list(model::Labels selector) {
  const auto request = new_id();
  driver_.tell(
      [&](Machine& machine, Turn& turn) { machine.feed.list_wanted(turn, request, std::move(selector)); });
  return answer_to(request);
}

Task<machines::act::Answer> Dispatcher::write(Id request, model::PodWrite write) {
  driver_.tell(
      [&](Machine& machine, Turn& turn) { machine.absorber.consider(turn, request, std::move(write)); });
  return answer_to(request);
}

void Dispatcher::write_ended(Id request, machines::WriteOutcome outcome) {
  driver_.tell(
      [&](Machine& machine, Turn& turn) { machine.absorber.write_ended(turn, request, std::move(outcome)); });
}

bool Dispatcher::begin_watch(Id watch, const model::Labels& selector, model::ResourceVersion version) {
  bool local = false;
  watches_.insert(watch);
  driver_.tell([&](Machine& machine, Turn&) { local = machine.feed.watch_wanted(watch, selector, version); });
  return local;
}

Task<std::vector<std::string>> Dispatcher::events(Id watch) {
  std::vector<std::string> events;
  while (watches_.contains(watch)) {
    events = driver_.machine().feed.take_events(watch);
    if (!events.empty()) break;
    co_await driver_.changed().wait();
  }
  co_return events;
}

void Dispatcher::watch_over(Id watch, bool closed_by_client) {
  end_watch(watch);
  driver_.tell([&](Machine& machine, Turn& turn) { machine.feed.watch_over(turn, watch, closed_by_client); });
}

}  // namespace hush::gate
