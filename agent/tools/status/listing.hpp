#pragma once

#include <string>
#include <vector>

#include <boost/json/value.hpp>

#include "tools/status/rows.hpp"
#include "tools/terminal/style.hpp"

namespace hush::status {

struct Layout {
  bool with_namespace = false;
  bool wide = false;
  bool only_problems = false;  // the summary still counts all
  bool only_rows = false;
};

std::string to_text(const std::vector<Row>& members, const std::vector<snapshot::Pod>& strays, Layout layout,
                    const terminal::Style& style);
boost::json::value to_json(const std::vector<Row>& members, Layout layout);

}  // namespace hush::status
