#include "injector/inject/sources.hpp"

#include <array>

#include <boost/algorithm/string/replace.hpp>

#include "base/names.hpp"
#include "injector/inject/container.hpp"
#include "injector/inject/store.hpp"

namespace hush::inject {
namespace {

std::optional<std::uint16_t> port_in(std::string_view address) {
  const std::size_t colon = address.rfind(':');
  return colon == std::string_view::npos ? std::nullopt : parse_port(address.substr(colon + 1));
}

// A projection of nothing but the file `path` of a Secret or ConfigMap volume, whose other files can be keys.
std::optional<json::value> project_one_file(JsonView volume, std::string_view path) {
  const auto projected = volume["projected"]["sources"].items();
  std::vector<JsonView> projections(projected.begin(), projected.end());
  projections.push_back(volume);
  std::optional<json::value> found;
  bool found_by_item = false;
  for (const JsonView projection : projections) {
    for (const std::string_view kind : {"secret", "configMap"}) {
      const JsonView source = projection[kind];
      const std::string_view name = source[source["secretName"].exists() ? "secretName" : "name"].text();
      const JsonView item = source["items"].find("path", path);
      const bool may_hold =
          source["items"].items().empty() && !found_by_item && path.find('/') == std::string_view::npos;
      if (name.empty() || (!item.exists() && !may_hold)) continue;
      found_by_item = item.exists();
      const json::array items = one({{"key", found_by_item ? item["key"].text() : path}, {"path", "ca.crt"}});
      found.emplace(json::object{{kind, {{"name", name}, {"items", items}, {"optional", true}}}});
    }
  }
  return found;
}

void wire_rest(JsonView spec, const Plan& plan, Sources& sources) {
  if (plan.preset.rest_ca.empty()) return;
  const auto file = find_mounted(plan.patroni, plan.preset.rest_ca);
  if (!file) return;
  const auto projection =
      project_one_file(spec["volumes"].find("name", file->mount["name"].text()), file->inside);
  if (!projection) return;
  sources.volumes.push_back(
      {{"name", kRestCaVolume}, {"projected", json::object{{"sources", one(*projection)}}}});
  sources.mounts.push_back({{"name", kRestCaVolume}, {"mountPath", kRestCaDir}, {"readOnly", true}});
  sources.flags["patroni-ca"] = std::string(kRestCaDir) + "/ca.crt";

  // The agent's default is the address that Patroni advertises. Where that is the pod's DNS name, loopback
  // spares it the look-up, and the name is only checked in the certificate.
  constexpr std::string_view kOwnName = "$(PATRONI_NAME)";
  const std::string_view advertised = literal_variable(plan.patroni, "PATRONI_RESTAPI_CONNECT_ADDRESS");
  const auto port = port_in(literal_variable(plan.patroni, "PATRONI_RESTAPI_LISTEN"));
  if (!port || !advertised.starts_with(kOwnName)) return;
  const std::string_view domain = advertised.substr(0, advertised.rfind(':')).substr(kOwnName.size());
  if (domain.find('$') != std::string_view::npos) return;
  sources.flags["patroni-url"] = "https://127.0.0.1:" + std::to_string(*port) + "/patroni";
  sources.flags["patroni-server-name"] = "$(HUSH_POD_NAME)" + std::string(domain);
}

json::value from_key(std::string_view variable, std::string_view object, std::string_view key,
                     std::string_view kind = "secret") {
  const json::value reference = {{"name", object}, {"key", key}, {"optional", true}};
  return {{"name", variable}, {"valueFrom", json::object{{std::string(kind) + "KeyRef", reference}}}};
}

// The variables that give the agent the name of Patroni's superuser, and nothing else of Patroni's.
json::array superuser_variables(JsonView patroni) {
  constexpr auto kNames = std::to_array<std::string_view>({"PATRONI_SUPERUSER_USERNAME", "PGUSER_SUPERUSER"});
  if (const std::string name = configured_superuser(patroni); !name.empty())
    return one({{"name", "PGUSER"}, {"value", boost::replace_all_copy(name, "$", "$$")}});
  for (const std::string_view name : kNames) {
    if (!has_variable(patroni, name)) continue;
    json::value variable = find_variable(patroni, name).copy();
    set(variable, "name", "PGUSER");
    return one(variable);
  }
  // Any source may hold it. The agent takes the last that does, as the kubelet would.
  json::array variables = one({{"name", "PGUSER"}, {"value", "postgres"}});
  for (const JsonView source : patroni["envFrom"].items()) {
    const std::string kind = source["secretRef"].exists() ? "secret" : "configMap";
    const std::string_view prefix = source["prefix"].text();
    for (const std::string_view name : kNames) {
      if (!name.starts_with(prefix) || name == prefix) continue;
      variables.push_back(from_key("HUSH_SUPERUSER_" + std::to_string(variables.size() - 1),
                                   source[kind + "Ref"]["name"].text(), name.substr(prefix.size()), kind));
    }
  }
  return variables;
}

void wire_postgres(const Plan& plan, Sources& sources) {
  const PostgresLogin& login = plan.config.postgres;
  const auto port =
      port_in(literal_variable(plan.patroni, "PATRONI_POSTGRESQL_LISTEN")).value_or(kPostgresPort);
  const std::string database = " port=" + std::to_string(port) + " dbname=postgres";

  if (login.kind == PostgresLogin::Kind::secret) {
    // Over TCP, because some operators let only the superuser use the socket.
    sources.flags["postgres-dsn"] = "host=127.0.0.1" + database;
    sources.variables.push_back(from_key("PGUSER", login.secret, plan.preset.secret_user_key));
    sources.variables.push_back(from_key("PGPASSWORD", login.secret, "password"));
    return;
  }
  if (login.kind == PostgresLogin::Kind::off || plan.preset.socket_directory.empty()) return;
  const auto socket = find_mounted(plan.patroni, plan.preset.socket_directory);
  if (!socket) return;
  // Only the socket's own folder: PGO, for one, keeps a private key on the same volume.
  json::value mount = {{"name", socket->mount["name"].text()}, {"mountPath", kSocketDir}, {"readOnly", true}};
  if (!socket->inside.empty()) set(mount, "subPath", json::string(socket->inside));
  sources.mounts.push_back(mount);
  sources.flags["postgres-dsn"] = "host=" + std::string(kSocketDir) + database;
  sources.variables = superuser_variables(plan.patroni);
  sources.uses_socket = true;
}

}  // namespace

Sources find_sources(JsonView spec, const Plan& plan) {
  Sources sources;
  wire_rest(spec, plan, sources);
  wire_postgres(plan, sources);
  return sources;
}

}  // namespace hush::inject
