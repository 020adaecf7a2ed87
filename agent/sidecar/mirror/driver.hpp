#pragma once

#include <array>
#include <deque>
#include <functional>

#include "net/task.hpp"
#include "sidecar/rules/machine.hpp"

namespace hush::mirror {

// Gives the state machines their events and the time, and hands each action to the part that carries it out.
class Driver {
 public:
  using Event = std::function<void(rules::Machine&, rules::Turn&)>;

  Driver(const Executor& executor, rules::Pod own, const rules::Live& live);

  // With no event, the machines only look at the time and the settings again.
  void tell(const Event& event = nullptr);

  template <class Act>
  void on(std::function<void(Act&)> handler) {
    handlers_.at(rules::Action(Act{}).index()) = [handler = std::move(handler)](rules::Action& action) {
      handler(std::get<Act>(action));
    };
  }

  rules::Machine& machine() { return machine_; }
  const rules::Machine& machine() const { return machine_; }
  const rules::Pod& self() const { return machine_.mirror.self(); }

  // Notified after each turn that has changed a pod, the unwritten status, or why the member is not hushed.
  net::Signal& changed() { return changed_; }

 private:
  Task<> keep_time();

  rules::Machine machine_;
  std::array<std::function<void(rules::Action&)>, std::variant_size_v<rules::Action>> handlers_;
  std::deque<rules::Action> queue_;
  bool carrying_out_ = false;
  Instant wake_ = Instant::max();
  net::Signal wake_sooner_;
  net::Signal changed_;
};

}  // namespace hush::mirror
