#pragma once

#include <map>
#include <set>
#include <string>

#include "sidecar/mirror/driver.hpp"

namespace hush::gate {

// Puts the requests of the gate's clients to the state machines, and waits for their answers.
class Dispatcher {
 public:
  explicit Dispatcher(mirror::Driver& driver);

  machines::Id new_id() { return ++last_id_; }

  Task<machines::act::Answer> list(model::Labels selector);
  Task<machines::act::Answer> write(machines::Id request, model::PodWrite write);
  void write_ended(machines::Id request, machines::WriteOutcome outcome);

  // Whether the watch is served from the mirror.
  bool begin_watch(machines::Id watch, const model::Labels& selector, model::ResourceVersion version);
  // The next events. There are none once the watch is to be ended, or is over.
  Task<std::vector<std::string>> events(machines::Id watch);
  void watch_over(machines::Id watch, bool closed_by_client);

 private:
  Task<machines::act::Answer> answer_to(machines::Id request);
  void end_watch(machines::Id watch);

  mirror::Driver& driver_;
  machines::Id last_id_ = 0;
  std::map<machines::Id, machines::act::Answer> answers_;
  net::Signal answered_;
  std::set<machines::Id> watches_;
};

}  // namespace hush::gate
