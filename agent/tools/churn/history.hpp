#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "tools/churn/write.hpp"

namespace hush::churn {

// Time since the watch began.
using Seconds = std::chrono::duration<double>;

struct ManagerHistory {
  std::size_t writes = 0;
  std::size_t status_writes = 0;
  std::size_t status_applies = 0;
};

struct FieldHistory {
  struct Value {
    Digest digest = kAbsent;
    std::string set_by{};  // empty if that was before the watch
  };

  std::size_t writes = 0;
  // Whether the field reports a state of affairs. One writer may well take such a field back and forth.
  bool reports_state = false;
  // Returns to an earlier value, and the managers that made them or whose value they replaced.
  std::size_t flips = 0;
  std::set<std::string> flippers;
  std::vector<Value> recent;  // the current value last
};

// What is known of the writes to one object. Its size has a bound, however many there are.
class History {
 public:
  static constexpr std::size_t kMaxFields = 16;
  static constexpr std::size_t kMaxManagers = 12;

  History(Seconds first_seen, Seconds window) : window_(window), last_write_(first_seen) {}

  void record(const Write& write, Seconds now);
  // For an object that was deleted: if its successor has an earlier value, that is no flip.
  void forget_values();

  [[nodiscard]] std::size_t writes() const { return writes_; }
  [[nodiscard]] std::size_t writes(Nature nature) const;
  // For how long a read would have been overtaken by a write within the window.
  [[nodiscard]] Seconds exposed() const { return exposed_; }
  [[nodiscard]] const std::map<std::string, ManagerHistory>& managers() const { return managers_; }
  // The fields that were written most.
  [[nodiscard]] const std::map<std::string, FieldHistory>& fields() const { return fields_; }

 private:
  void record_change(const Change& change, const std::string& manager, Nature nature);

  Seconds window_;
  Seconds last_write_;
  Seconds exposed_{};
  std::size_t writes_ = 0;
  std::map<Nature, std::size_t> natures_;
  std::map<std::string, ManagerHistory> managers_;
  std::map<std::string, FieldHistory> fields_;
};

}  // namespace hush::churn
