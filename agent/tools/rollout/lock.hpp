#pragma once

#include <string>

#include "tools/cluster/follower.hpp"
#include "tools/rollout/cluster.hpp"

namespace hush::rollout {

// A Lease, `<cluster>-hush-rollout`, that keeps two runs off one cluster. It records nothing but its holder.
class Lock {
 public:
  Lock(cluster::Session& session, const Identity& identity);

  // Returns who holds it instead, or "". One that a dead run has left is taken over once it has been seen
  // not to change for its whole duration, so no two clocks are compared.
  Task<std::string> acquire(cluster::Interrupt& interrupt);

  // Throws advice if another run has taken it over.
  Task<> renew();
  Task<> renew_if_due();

  // A lock that cannot be released expires.
  Task<> release();

  [[nodiscard]] JsonView lease() const { return lease_; }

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
