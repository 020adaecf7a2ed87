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

// The members in a session's scope, from their reports, their pods and their StatefulSets.
class Fleet {
 public:
  explicit Fleet(cluster::Session& session) : session_(session) {}

  // One store that may not be read is passed over if the other has any report.
  Task<> load_reports();
  // After the reports, so that each report's pod is there unless it is really gone. What may not be read is
  // passed over, as long as something is left to show.
  Task<> load();
  // Asks Patroni's REST API in the clusters whose annotations do not say whether a standby streams.
  Task<> ask_old_patronis();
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
  template <class T>
  struct Source {
    Source(cluster::Session& session, kube::Collection collection, typename kube::Store<T>::Reader read)
        : store(read), follower(session, std::move(collection), store.handlers()) {}

    kube::Store<T> store;
    cluster::Follower follower;
  };

  Task<> list_stores();
  // False if that is forbidden.
  Task<bool> list(cluster::Follower& follower);

  cluster::Session& session_;
  std::list<Source<Member>> stores_;
  std::optional<Source<PodSummary>> pods_;
  std::optional<Source<SetSummary>> sets_;
  // By namespace and database.
  std::map<std::pair<std::string, std::string>, std::vector<boost::json::value>> answers_;
  std::vector<cluster::Follower*> followers_;
  std::string warning_;
};

}  // namespace hush::status
