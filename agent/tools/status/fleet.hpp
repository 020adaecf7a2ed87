#pragma once

#include <list>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tools/cluster/follower.hpp"
#include "tools/status/member.hpp"

namespace hush::status {

// The members in a session's scope, from their reports and their pods.
class Fleet {
 public:
  explicit Fleet(cluster::Session& session) : session_(session) {}

  // One store that may not be read is passed over if the other has any report.
  Task<> load_reports();
  // After the reports, so that each report's pod is there unless it is really gone. What may not be read is
  // passed over, as long as something is left to show.
  Task<> load();
  // From now on it keeps them up to date.
  Task<> follow();

  std::vector<Member> reports() const;
  std::vector<Member> members(WallTime now) const;
  // What had to be passed over, or "".
  const std::string& warning() const { return warning_; }
  bool reconnecting() const;
  // Why it no longer follows, or "".
  std::string problem() const;

 private:
  // One collection, with each object cut down to a T, or left out.
  template <class T>
  struct Source {
    Source(cluster::Session& session, kube::Collection collection, std::optional<T> (*read)(JsonView));

    std::map<std::string, T> items;
    std::map<std::string, T> listed;  // takes the place of `items` when a list is whole
    bool listing = false;
    cluster::Follower follower;
  };

  Task<> list_stores();
  // False if that is forbidden.
  Task<bool> list(cluster::Follower& follower);
  bool selects() const { return !session_.selector().empty() || !session_.field_selector().empty(); }

  cluster::Session& session_;
  std::list<Source<Member>> stores_;
  std::optional<Source<PodSummary>> pods_;
  std::vector<cluster::Follower*> followers_;
  std::string warning_;
};

}  // namespace hush::status
