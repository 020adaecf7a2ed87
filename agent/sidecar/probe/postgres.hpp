#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "net/task.hpp"
#include "sidecar/reporting/sample.hpp"

struct pg_conn;

namespace hush::probe {

using Dsn = std::map<std::string, std::string>;

// A libpq connection string for one server. The error never quotes it, since it may hold a password.
Result<Dsn> parse_dsn(std::string_view text);
Result<> check_dsn(std::string_view text);

// The certificates, keys and password files that the string, its service or libpq's variables name.
std::vector<std::filesystem::path> files_of(const Dsn& dsn);

// One read-only session with this member's PostgreSQL, opened again whenever it is lost. It needs no
// privilege beyond logging in.
class Postgres {
 public:
  // Whoever may annotate the pod can give it a connection string, and must not get the password by that. So
  // such a string is `confined` to this pod's own addresses.
  Postgres(Dsn dsn, bool confined) : dsn_(std::move(dsn)), confined_(confined) {}

  // Throws Failure if there is no answer in time, and one of the kind `refused` if the login is.
  Task<reporting::Sample> sample(Duration timeout);

 private:
  struct Finish {
    void operator()(pg_conn* connection) const;
  };

  Task<> connect(Instant deadline);
  Task<reporting::Sample> query(const char* sql, Instant deadline);
  Task<> wait_for_socket(bool to_write, Instant deadline);
  [[noreturn]] void fail() const;

  Dsn dsn_;
  bool confined_;
  std::unique_ptr<pg_conn, Finish> connection_;
};

}  // namespace hush::probe
