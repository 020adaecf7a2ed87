#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>

#include <boost/json/value.hpp>

#include "tools/churn/history.hpp"
#include "tools/churn/packed.hpp"
#include "tools/churn/totals.hpp"

namespace hush::churn {

struct Tracked {
  Seconds first_seen{};
  std::optional<Seconds> deleted;
  bool has_agent = false;
  std::string cluster;             // the Patroni cluster that it was last seen to belong to, or ""
  std::optional<History> history;  // from the first write on

  Packed last;
  std::string uid;
  std::string version;
  std::size_t listing = 0;  // the last one in or after which it was seen
};

// Turns the versions of objects that a list and watch deliver into a history of each.
class Tracker {
 public:
  // Deleted objects stay in the report, but only this many: those that were written most.
  static constexpr std::size_t kMaxDeleted = 500;

  Tracker(Seconds window, bool secrets) : window_(window), secrets_(secrets) {}

  // A list comes first, and again whenever the watch has expired. It then shows the writes that were
  // missed as one for each object, and an object that it lacks has been deleted.
  void begin_list() {
    ++listing_;
    writes_before_list_ = writes_;
  }
  void end_list(Seconds now);
  void observe(boost::json::value object, Seconds now);
  void remove(const std::string& qualified_name, Seconds now);

  [[nodiscard]] Seconds window() const { return window_; }
  [[nodiscard]] std::size_t writes() const { return writes_; }
  [[nodiscard]] std::size_t live_objects() const { return objects_.size() - deleted_; }
  // The lists that showed writes which the watch had missed.
  [[nodiscard]] std::size_t gaps() const { return gaps_; }
  // By qualified name. An object that is re-created carries on its predecessor's history.
  [[nodiscard]] const std::map<std::string, Tracked>& objects() const { return objects_; }
  [[nodiscard]] const Totals& totals() const { return totals_; }

 private:
  void drop_quietest_deleted();

  Seconds window_;
  bool secrets_;
  std::size_t listing_ = 0;
  std::size_t writes_ = 0;
  std::size_t writes_before_list_ = 0;
  std::size_t gaps_ = 0;
  std::size_t deleted_ = 0;
  std::map<std::string, Tracked> objects_;
  Totals totals_;
};

}  // namespace hush::churn
