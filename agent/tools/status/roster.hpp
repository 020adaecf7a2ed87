#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "tools/status/member.hpp"

// Reports and pods, taken together.
namespace hush::status {

// One report per member, by namespace, cluster and name. A member that has moved from one store to the
// other has two, and the newer counts.
std::vector<Member> in_order(std::vector<Member> members);

// Adds the members that have no report, and corrects the reports that their pods contradict. A report with no
// pod among `pods` is left out if those are only a selection.
std::vector<Member> join(std::vector<Member> reports, const std::vector<PodSummary>& pods, bool selection,
                         WallTime now);

// Adds the members that the StatefulSets should have, and do not.
std::vector<Member> with_missing(std::vector<Member> members, const std::vector<SetSummary>& sets);

// Where the pods may not be read, a report counts as left behind once it has lost its owner and is stale.
std::vector<Member> without_pods(std::vector<Member> reports, WallTime now);

// A sentence for each thing that is wrong with a member, beyond its reason not to be hushed.
std::vector<std::string> remarks(const Member& member, WallTime now);
bool has_problem(const Member& member, WallTime now);

struct Summary {
  std::size_t clusters = 0;
  std::size_t members = 0;
  std::size_t hushed = 0;
  std::size_t without_agent = 0;
  std::size_t with_problems = 0;
  std::size_t leftover_reports = 0;  // of pods that are gone; they are not members
};
Summary summarise(const std::vector<Member>& members, WallTime now);

}  // namespace hush::status
