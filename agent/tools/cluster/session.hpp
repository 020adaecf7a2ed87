#pragma once

#include <functional>
#include <optional>
#include <stdexcept>
#include <string>

#include <boost/json/value.hpp>

#include "kube/informer.hpp"
#include "tools/kubeconfig/access.hpp"
#include "tools/kubeconfig/plugin.hpp"

namespace hush::cluster {

// kubectl's flags for what to look at.
struct Scope {
  kubeconfig::Choice choice;
  std::string name_space;
  bool all_namespaces = false;
  std::string selector;
  std::string field_selector;
  Duration request_timeout = 30s;
};

// A command-line tool's connection to the cluster. It renews credentials as they expire, and waits and asks
// again when the API server is overloaded.
class Session {
 public:
  // Throws advice if there is no usable kubeconfig or login.
  Session(Scope scope, kubeconfig::Environment environment);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  kube::Client& client() { return client_; }
  // A client with its own timeout and no retries, for requests that may well get no answer.
  kube::Client impatient_client(Duration timeout);
  bool selects() const { return !scope_.selector.empty() || !scope_.field_selector.empty(); }
  const std::string& selector() const { return scope_.selector; }
  const std::string& field_selector() const { return scope_.field_selector; }
  // The pods that the flags select.
  kube::Collection pods() const;
  // Empty for all namespaces.
  std::string name_space() const;
  const std::string& default_namespace() const { return access_.default_namespace; }
  // "in namespace db", "in any namespace"
  std::string where() const;

  Task<boost::json::value> get(std::string path);
  Task<boost::json::value> post(std::string path, const boost::json::value& body);
  Task<boost::json::array> list(kube::Collection collection);

  // After a 401: the next request runs the credential plugin again.
  void forget_login() { credential_.reset(); }

  // The end of the pause that the API server asked for when it last refused a watch.
  Instant next_watch() const { return next_watch_; }

  // One line on what went wrong, and what to do about it.
  std::string explain(const Failure& failure) const;

 private:
  kube::Client make_client(Duration timeout);
  void log_in();
  std::string authorization();
  // Why the API server cannot know who we are, or "".
  std::string_view lack_of_login() const;
  std::optional<Duration> retry(const net::Request& request, unsigned status, const net::Headers& headers,
                                int attempts);
  Task<net::Stream> dial();

  Scope scope_;
  kubeconfig::Environment environment_;
  kubeconfig::Access access_;
  std::optional<kubeconfig::Credential> credential_;
  kube::Client client_;
  Instant next_watch_;
};

// The HTTP status behind a failure, or 0 if there was no answer.
unsigned status_of(const Failure& failure);

// Runs `work` on a new event loop, and returns its exit code. Any failure becomes advice.
int run(const Scope& scope, const std::function<Task<int>(Session&)>& work);

}  // namespace hush::cluster
