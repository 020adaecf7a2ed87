#pragma once

#include <memory>
#include <span>

#include "injector/inject/config.hpp"
#include "tools/cluster/session.hpp"
#include "tools/snapshot/cluster.hpp"

namespace hush::snapshot {

// Reads clusters, and changes nothing.
class Reader {
 public:
  // `config` has the user's own presets, if there are any.
  explicit Reader(cluster::Session& session, const inject::Config* config = nullptr);
  ~Reader();

  // The clusters in the session's scope, by one list of each resource. Selectors pick the clusters that have
  // a pod that matches. What may not be listed is named in `unread`.
  Task<Snapshot> read();
  // After read(): keeps the lists up to date, for latest(). That throws if a watch was refused.
  Task<> follow();
  Snapshot latest();
  bool reconnecting() const;

  // One cluster again, from the API server alone, so that no member can make it slow. Throws if refused.
  Task<Cluster> read(Identity identity);

  enum class Ask : std::uint8_t {
    members,  // each one
    leader,   // one request for a cluster, which gives the standbys' lag
  };
  // Adds what Patroni says on its REST API. A cluster whose members all time out is not asked for a minute.
  Task<> ask_patroni(std::span<Cluster> clusters, Ask whom = Ask::members);
  // Asks the standbys that seem to be behind whether they are delayed on purpose, which only the database
  // knows if it is set in one member's own configuration.
  Task<> ask_about_delays(std::span<Cluster> clusters, std::span<const Cluster> earlier = {});
  Task<> read_services(std::span<Cluster> clusters);

  // A member's pod or StatefulSet as it was last read, to build requests from. Null for any other UID.
  boost::json::value manifest(const std::string& uid) const;
  cluster::Session& session() const { return session_; }

 private:
  struct State;

  cluster::Session& session_;
  std::unique_ptr<State> state_;
};

Failure no_such_cluster(std::string_view name, const cluster::Session& session);

}  // namespace hush::snapshot
