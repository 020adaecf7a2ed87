#pragma once

#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tools/cluster/follower.hpp"
#include "tools/status/member.hpp"

namespace hush::status {

// The reports of the members in a session's scope. Reports carry none of their pods' labels, so a label
// selector is the one thing that makes it read pods too.
class Fleet {
 public:
  explicit Fleet(cluster::Session& session) : session_(session) {}

  // Lists the reports. One store that may not be read is passed over if the other has any.
  Task<> load();
  // From now on it keeps them up to date.
  Task<> follow();

  std::vector<Member> members() const;
  // What `load` had to pass over, or "".
  const std::string& warning() const { return warning_; }
  bool reconnecting() const;
  // Why it no longer follows, or "".
  std::string problem() const;

 private:
  // One collection, with each object cut down to its member.
  struct Source {
    Source(cluster::Session& session, kube::Collection collection, bool holds_pods);

    std::map<std::string, Member> members;
    std::map<std::string, Member> listed;  // takes the place of `members` when a list is whole
    bool listing = false;
    bool pods;
    cluster::Follower follower;
  };

  cluster::Session& session_;
  std::list<Source> sources_;
  std::string warning_;
};

}  // namespace hush::status
