// How the agent logs in to PostgreSQL.

#include "support/injection.hpp"

namespace hush::inject {
namespace {

TEST(Login, IsOffByDefault) {
  for (const std::string preset : {"pgo", "percona", "stackgres", "cybertec", "timescaledb-single"}) {
    const json::value sidecar = agent(injected(pod(preset)));
    EXPECT_FALSE(has_variable(sidecar, "HUSH_POSTGRES_DSN") || has_variable(sidecar, "PG*")) << preset;
    EXPECT_FALSE(mount_at(sidecar, kSocketDir).exists()) << preset;
  }
}

TEST(Login, UsesTheSocketWhereThatIsOnAVolume) {
  const Config settings = config("postgres: socket");
  const std::string socket = "host=/run/patroni-hush/postgres port=5432 dbname=postgres";
  const Pairs cases = {{"pgo", socket},
                       {"stackgres", socket},
                       {"cybertec", socket},
                       {"timescaledb-single", socket},
                       {"percona", "host=/run/patroni-hush/postgres port=6432 dbname=postgres"},
                       {"spilo", ""},
                       {"patroni", ""}};
  for (const auto& [preset, dsn] : cases)
    EXPECT_EQ(variable(injected(pod(preset), settings), "HUSH_POSTGRES_DSN"), dsn) << preset;
  EXPECT_EQ(mount_at(agent(injected(pod("pgo"), settings)), kSocketDir)["subPath"].copy(), "postgres");
}

TEST(Login, TakesPatronisOwnSuperuserForTheSocket) {
  const Pairs cases = {
      {"{env: [], envFrom: []}", "[{name: PGUSER, value: postgres}]"},
      {"env: [{name: PATRONI_SUPERUSER_USERNAME, value: keeper}]", "[{name: PGUSER, value: keeper}]"},
      {"env: [{name: PGUSER_SUPERUSER, valueFrom: {secretKeyRef: {name: s, key: k}}}]",
       "[{name: PGUSER, valueFrom: {secretKeyRef: {name: s, key: k}}}]"},
      {"env: [{name: PGUSER_SUPERUSER, value: a}, {name: SPILO_CONFIGURATION, value: "
       "'postgresql: {authentication: {superuser: {username: b$}}}'}]",
       "[{name: PGUSER, value: b$$}]"},
      {"{env: [], envFrom: [{prefix: PATRONI_, secretRef: {name: s}}, {prefix: X, configMapRef: {name: c}}]}",
       "[{name: PGUSER, value: postgres}, {name: HUSH_SUPERUSER_0, valueFrom: {secretKeyRef: "
       "{name: s, key: SUPERUSER_USERNAME, optional: true}}}]"},
  };
  for (const auto& [container, expected] : cases) {
    json::array variables =
        agent(injected(pod("stackgres", "{}", container), config("postgres: socket"))).at("env").as_array();
    variables.erase(variables.begin(), find_item(variables, "name", "PGUSER"));
    EXPECT_EQ(json::value(variables), yaml(expected)) << container;
  }
}

TEST(Login, CanUseASecret) {
  const json::value secret =
      injected(pod("pgo", "metadata: {annotations: {patroni-hush/postgres: secret/mon}}"));
  EXPECT_EQ(variable(secret, "HUSH_POSTGRES_DSN"), "host=127.0.0.1 port=5432 dbname=postgres");
  EXPECT_EQ(JsonView(agent(secret))["env"].find("name", "PGUSER")["valueFrom"].copy(),
            yaml("secretKeyRef: {name: mon, key: user, optional: true}"));
  EXPECT_FALSE(mount_at(agent(secret), kSocketDir).exists());
}

}  // namespace
}  // namespace hush::inject
