#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <boost/json/value.hpp>

#include "tools/terminal/style.hpp"

namespace hush::doctor {

// From best to worst, as snapshot::Severity is.
enum class Verdict : std::uint8_t { ok, warning, unknown, failure };

// With the verdict `ok`, it is a remark.
struct Issue {
  Verdict verdict = Verdict::failure;
  std::string subject;  // "db/main-0", or empty
  std::string problem;
  std::string fix;
  std::vector<boost::json::value> manifests;  // to apply, as the fix

  bool operator==(const Issue&) const = default;
};

using Issues = std::vector<Issue>;

struct Check {
  std::string id;     // for programs
  std::string claim;  // what holds if there is no issue
  Issues issues;

  Verdict verdict() const;
};

// An issue for a check that could not be made.
Issue unknown(const std::string& why);

// 0 if there are at most warnings, 1 if a check failed, 3 if none did but some could not be made.
int exit_code(const std::vector<Check>& checks);

// A check that holds is shown by its claim, and any other by its issues alone.
std::string to_text(const std::vector<Check>& checks, const terminal::Style& style);
boost::json::value to_json(const std::vector<Check>& checks);

}  // namespace hush::doctor
