#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include <boost/json/value.hpp>

#include "tools/churn/patterns.hpp"
#include "tools/churn/tracker.hpp"
#include "tools/terminal/style.hpp"

namespace hush::churn {

struct Tally {
  std::string name;
  std::size_t writes = 0;
};

struct ObjectReport {
  std::string name;  // qualified
  std::string resource;
  bool deleted = false;
  std::size_t writes = 0;
  std::size_t position_writes = 0;
  double writes_per_minute = 0;
  // That a read, followed by a write one window later, meets a conflict.
  double conflict_chance = 0;
  std::vector<Tally> managers;  // the busiest first
  std::vector<Tally> fields;
};

struct Report {
  std::string resource;  // "pods", or "pods,services"
  bool complete = true;
  Seconds watched{};
  Seconds window{};
  std::size_t objects_seen = 0;
  std::size_t writes = 0;
  std::size_t gaps = 0;
  std::vector<ObjectReport> objects;  // those that were written, the busiest first
  std::vector<Finding> findings;
  Totals totals;
};

Report make_report(const Tracker& tracker, std::string resource, Seconds now);

// Several as one. Where the resources differ, findings name an object as in "pods/db/web".
Report combine(std::vector<Report> reports);

struct Detail {
  std::size_t top = 20;      // objects
  bool every_field = false;  // and every manager, and not only an object's busiest
};

std::string to_text(const Report& report, Detail detail, const terminal::Style& style);
boost::json::value to_json(const Report& report);

}  // namespace hush::churn
