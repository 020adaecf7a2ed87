#include "sidecar/probe/postgres.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include <boost/asio/this_coro.hpp>
#include <fcntl.h>
#include <libpq-fe.h>

#include "base/text.hpp"
#include "net/connect.hpp"

namespace hush::probe {
namespace {

// SET, not the `options` keyword, which would replace the user's own.
constexpr const char* kSetUp =
    "SET default_transaction_read_only = on; SET statement_timeout = '5s'; SET search_path = pg_catalog";

// One statement, so that both of a standby's positions are of the same moment. pg_stat_wal_receiver
// shows only nulls to a user without pg_read_all_stats.
constexpr const char* kSample = R"(
  SELECT r,
         CASE WHEN NOT r THEN pg_current_wal_lsn() - '0/0' END,
         CASE WHEN r THEN pg_last_wal_receive_lsn() - '0/0' END,
         CASE WHEN r THEN pg_last_wal_replay_lsn() - '0/0' END,
         CASE WHEN r THEN (SELECT received_tli FROM pg_stat_wal_receiver)
              ELSE ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int END
    FROM pg_is_in_recovery() AS r)";

using Rows = std::unique_ptr<PGresult, decltype(&PQclear)>;
using Options = std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)>;

Dsn to_dsn(const Options& options) {
  Dsn dsn;
  for (const auto* option = options.get(); option != nullptr && option->keyword != nullptr; ++option) {
    if (option->val != nullptr) dsn[option->keyword] = option->val;
  }
  return dsn;
}

reporting::Sample to_sample(const PGresult* row) {
  const auto lsn = [&](int column) {
    const auto offset = parse_integer<std::uint64_t>(PQgetvalue(row, 0, column));
    return offset ? std::optional(Lsn{*offset}) : std::nullopt;
  };
  reporting::Sample sample{.role = std::string_view(PQgetvalue(row, 0, 0)) == "t" ? "replica" : "primary",
                           .state = "running",
                           .timeline = parse_integer<std::uint32_t>(PQgetvalue(row, 0, 4)),
                           .current = lsn(1),
                           .received = lsn(2),
                           .replayed = lsn(3)};
  if (sample.timeline == 0U) sample.timeline.reset();
  return sample;
}

// The released program's libpq has neither Kerberos nor LDAP. Every build refuses them, so that all behave
// alike.
Error unsupported(const std::string& what) {
  return Error{"the value asks for " + what +
               ", which this program does not support; log in with a password, a client certificate or the "
               "local socket"};
}

bool asks_for_kerberos(const std::string& keyword, const std::string& value) {
  if (keyword == "gssencmode") return value == "require";
  if (keyword == "gssdelegation") return value == "1";
  if (keyword == "require_auth") return value == "gss" || value == "sspi";
  return keyword == "krbsrvname" || keyword == "gsslib";
}

}  // namespace

Result<Dsn> parse_dsn(std::string_view text) {
  if (trim(text).starts_with("ldap://") || trim(text).starts_with("ldaps://")) return unsupported("LDAP");
  const Options options(PQconninfoParse(std::string(trim(text)).c_str(), nullptr), PQconninfoFree);
  if (!options) {
    return Error{
        "the value is not a libpq connection string; use \"host=/run/postgresql user=NAME\" or "
        "postgresql://NAME@HOST/DATABASE"};
  }
  Dsn dsn = to_dsn(options);
  for (const auto& [keyword, value] : dsn) {
    if (asks_for_kerberos(keyword, value)) return unsupported("Kerberos (" + keyword + ")");
  }
  if (dsn.contains("host") && dsn["host"].find(',') != std::string::npos) {
    return Error{"the value names several hosts; name only this pod's own PostgreSQL"};
  }
  return dsn;
}

Result<> check_dsn(std::string_view text) {
  return parse_dsn(text).map([](const Dsn&) {});
}

std::vector<std::filesystem::path> files_of(const Dsn& dsn) {
  if (dsn.contains("service")) ::setenv("PGSERVICE", dsn.at("service").c_str(), 1);
  Dsn all = dsn;
  all.merge(to_dsn(Options(PQconndefaults(), PQconninfoFree)));
  if (all["sslrootcert"] == "system") all.erase("sslrootcert");
  return {all["passfile"],    all["sslcert"], all["sslkey"],
          all["sslrootcert"], all["sslcrl"],  all["sslcrldir"]};
}

void Postgres::Finish::operator()(pg_conn* connection) const {
  PQfinish(connection);
}

void Postgres::fail() const {
  const std::string_view message = PQerrorMessage(connection_.get());
  std::string cause(message.substr(0, message.find('\n')));
  // That is all that a libpq without LDAP says of an ldap:// line.
  if (cause.starts_with("syntax error in service file")) cause += " (LDAP lookups are not supported)";
  // For a failed login, libpq gives the SQLSTATE only within its message. These are: no authorization, no
  // such database, no right to connect, and too many connections.
  constexpr std::array kRefusals{":  28", ":  3D000: ", ":  42501: ", ":  53300: "};
  const bool refused = PQconnectionNeedsPassword(connection_.get()) == 1 ||
                       std::ranges::any_of(kRefusals, [&](const char* code) {
                         return message.find(code) != std::string_view::npos;
                       });
  throw Failure(cause, refused ? Failure::Kind::refused : Failure::Kind::network);
}

// Asio gets a duplicate, because libpq may close or change its socket at any call.
Task<> Postgres::wait_for_socket(bool to_write, Instant deadline) {
  os::Descriptor duplicate(::fcntl(PQsocket(connection_.get()), F_DUPFD_CLOEXEC, 0));
  if (!duplicate) throw Failure(os::errno_error("cannot wait for PostgreSQL").message);
  const auto executor = co_await boost::asio::this_coro::executor;
  net::Stream socket(executor, std::move(duplicate));
  socket.expire_at(deadline);
  co_await socket.wait_until_ready(to_write);
}

Task<> Postgres::connect(Instant deadline) {
  // libpq would look up a host name, or ask Kerberos, on the thread that carries the leader lock.
  auto dsn = dsn_;
  dsn.emplace("gssencmode", "disable");
  dsn.emplace("fallback_application_name", "patroni-hush");
  if (std::getenv("PGDATABASE") == nullptr) dsn.emplace("dbname", "postgres");
  const char* default_host = std::getenv("PGHOST");
  const net::Address server{dsn.contains("host") ? dsn["host"]
                                                 : (default_host != nullptr ? default_host : "")};
  if (!server.host.empty() && server.host[0] != '/' && server.host[0] != '@' && !dsn.contains("hostaddr")) {
    const auto addresses =
        co_await net::resolve(server, std::chrono::ceil<Duration>(deadline - Clock::now()));
    dsn["host"].clear();
    for (const auto& address : addresses) {
      const std::string separator = dsn["host"].empty() ? "" : ",";
      dsn["host"] += separator + server.host;
      dsn["hostaddr"] += separator + address.host;
    }
  }

  std::vector<const char*> keywords;
  std::vector<const char*> values;
  for (const auto& [keyword, value] : dsn) {
    keywords.push_back(keyword.c_str());
    values.push_back(value.c_str());
  }
  keywords.push_back(nullptr);
  values.push_back(nullptr);
  connection_.reset(PQconnectStartParams(keywords.data(), values.data(), 0));
  if (PQstatus(connection_.get()) == CONNECTION_BAD) fail();
  PQsetErrorVerbosity(connection_.get(), PQERRORS_VERBOSE);
  PQsetNoticeProcessor(connection_.get(), [](void*, const char*) {}, nullptr);  // they would go to stderr

  for (auto step = PGRES_POLLING_WRITING; step != PGRES_POLLING_OK; step = PQconnectPoll(connection_.get())) {
    if (step == PGRES_POLLING_FAILED) fail();
    if (const std::string ip = PQhostaddr(connection_.get());
        confined_ && !ip.empty() && !net::is_own_address(ip))
      throw Failure("the connection string leads to " + ip + ", which is not this pod",
                    Failure::Kind::refused);
    co_await wait_for_socket(step == PGRES_POLLING_WRITING, deadline);
  }
  if (PQsetnonblocking(connection_.get(), 1) != 0) fail();
  co_await query(kSetUp, deadline);
}

Task<reporting::Sample> Postgres::query(const char* sql, Instant deadline) {
  auto* connection = connection_.get();
  if (PQsendQuery(connection, sql) != 1) fail();
  for (int unsent = PQflush(connection); unsent != 0; unsent = PQflush(connection)) {
    if (unsent < 0) fail();
    co_await wait_for_socket(true, deadline);
  }
  for (reporting::Sample sample;;) {
    while (PQisBusy(connection) == 1) {
      co_await wait_for_socket(false, deadline);
      if (PQconsumeInput(connection) != 1) fail();
    }
    const Rows rows(PQgetResult(connection), PQclear);
    if (!rows) co_return sample;
    if (PQresultStatus(rows.get()) == PGRES_FATAL_ERROR) fail();
    if (PQntuples(rows.get()) == 1) sample = to_sample(rows.get());
  }
}

Task<reporting::Sample> Postgres::sample(Duration timeout) {
  const auto deadline = Clock::now() + timeout;
  // A session that PostgreSQL ended since the last sample says nothing of how PostgreSQL is now.
  for (bool fresh = !connection_;; fresh = true) {
    try {
      if (fresh) co_await connect(deadline);
      co_return co_await query(kSample, deadline);
    } catch (const Failure&) {
      connection_.reset();
      if (fresh || Clock::now() >= deadline) throw;
    }
  }
}

}  // namespace hush::probe
