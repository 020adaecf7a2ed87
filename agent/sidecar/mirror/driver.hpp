#pragma once

#include <array>
#include <deque>
#include <functional>

#include "net/task.hpp"
#include "sidecar/machines/machine.hpp"

namespace hush::mirror {

// Gives the state machines their events and the time, and hands each action to the part that carries it out.
class Driver {
 public:
  using Event = std::function<void(machines::Machine&, machines::Turn&)>;

  Driver(const Executor& executor, model::Pod own, const machines::Live& live);

  // With no event, the machines only look at the time and the settings again.
  void tell(const Event& event = nullptr);

  template <class Act>
  void on(std::function<void(Act&)> handler) {
    handlers_.at(machines::Action(Act{}).index()) = [handler = std::move(handler)](machines::Action& action) {
      handler(std::get<Act>(action));
    };
  }

  machines::Machine& machine() { return machine_; }
  const machines::Machine& machine() const { return machine_; }
  const model::Pod& self() const { return machine_.mirror.self(); }

  // Notified after each turn that has changed a pod, the selector, or why the member is not hushed.
  net::Signal& changed() { return changed_; }

 private:
  Task<> keep_time();

  machines::Machine machine_;
  std::array<std::function<void(machines::Action&)>, std::variant_size_v<machines::Action>> handlers_;
  std::deque<machines::Action> queue_;
  bool carrying_out_ = false;
  Instant wake_ = Instant::max();
  net::Signal wake_sooner_;
  net::Signal changed_;
};

}  // namespace hush::mirror
