#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "sidecar/mirror/driver.hpp"

namespace hush::gate {

// Puts the requests of the gate's clients to the state machines, and waits for their answers.
class Desk {
 public:
  explicit Desk(mirror::Driver& driver);

  rules::Id new_id() { return ++last_id_; }

  // Each gives the JSON to answer with, or nothing if the request has to be passed.
  Task<std::optional<std::string>> list(rules::Labels selector);
  Task<std::optional<std::string>> write(rules::Id request, rules::PodWrite write);
  void write_ended(rules::Id request, rules::WriteOutcome outcome);

  // Whether the watch is served from the mirror.
  bool begin_watch(rules::Id watch, const rules::Labels& selector, rules::ResourceVersion version);
  // The next events. There are none once the watch is to be ended, or is over.
  Task<std::vector<std::string>> events(rules::Id watch);
  void watch_over(rules::Id watch, bool closed_by_client);

 private:
  Task<std::optional<std::string>> answer_to(rules::Id request);
  void end_watch(rules::Id watch);

  mirror::Driver& driver_;
  rules::Id last_id_ = 0;
  std::map<rules::Id, std::optional<std::string>> answers_;
  net::Signal answered_;
  std::set<rules::Id> watches_;
};

}  // namespace hush::gate
