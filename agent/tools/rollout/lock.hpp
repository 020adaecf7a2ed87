#pragma once

#include <string>

#include "tools/cluster/follower.hpp"
#include "tools/rollout/cluster.hpp"

namespace hush::rollout {

// A Lease, `<scope>-hush-rollout`, that keeps two runs off one cluster and all of its Citus groups. It
// records nothing but its holder.
class Lock {
 public:
  Lock(cluster::Session& session, const Identity& identity);

  // Returns who holds it instead. One that a dead run has left is taken over once it has been seen
  // not to change for its whole duration, so no two clocks are compared.
  Task<std::optional<std::string>> acquire(cluster::Interrupt& interrupt);

  // Throws advice if another run has taken it over.
  Task<> renew();
  Task<> renew_if_due();

  // A lock that cannot be released expires.
  Task<> release();

  // An owner reference, for an object that is to go with the lock.
  [[nodiscard]] boost::json::value as_owner() const;

 private:
  Task<bool> take(const boost::json::value& earlier);

  cluster::Session& session_;
  std::string name_;
  std::string collection_;
  std::string path_;
  std::string holder_;
  boost::json::value lease_;
  Instant renewed_;
};

}  // namespace hush::rollout
