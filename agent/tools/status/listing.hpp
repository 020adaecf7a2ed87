#pragma once

#include <string>
#include <vector>

#include <boost/json/value.hpp>

#include "tools/status/member.hpp"
#include "tools/terminal/style.hpp"

namespace hush::status {

// One report per member, by namespace, cluster and name. A member that has moved from one store to the
// other has two, and the newer counts.
std::vector<Member> in_order(std::vector<Member> members);

std::string to_text(const std::vector<Member>& members, WallTime now, bool with_namespace,
                    const terminal::Style& style);
boost::json::value to_json(const std::vector<Member>& members, WallTime now);

}  // namespace hush::status
