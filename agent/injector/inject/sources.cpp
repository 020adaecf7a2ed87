#include "injector/inject/sources.hpp"

#include "base/names.hpp"
#include "injector/inject/container.hpp"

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

json::value from_secret(std::string_view variable, std::string_view secret, std::string_view key) {
  const json::value reference = {{"name", secret}, {"key", key}, {"optional", true}};
  return {{"name", variable}, {"valueFrom", json::object{{"secretKeyRef", reference}}}};
}

void wire_postgres(const Plan& plan, Sources& sources) {
  const PostgresLogin& login = plan.config.postgres;
  const auto port =
      port_in(literal_variable(plan.patroni, "PATRONI_POSTGRESQL_LISTEN")).value_or(kPostgresPort);
  const std::string database = " port=" + std::to_string(port) + " dbname=postgres";

  if (login.kind == PostgresLogin::Kind::secret) {
    // Over TCP, because some operators let only the superuser use the socket.
    sources.flags["postgres-dsn"] = "host=127.0.0.1" + database;
    sources.variables.push_back(from_secret("PGUSER", login.secret, plan.preset.secret_user_key));
    sources.variables.push_back(from_secret("PGPASSWORD", login.secret, "password"));
    return;
  }
  if (login.kind == PostgresLogin::Kind::off || plan.preset.socket_directory.empty()) return;
  const auto socket = find_mounted(plan.patroni, plan.preset.socket_directory);
  if (!socket) return;
  // Only the socket's own folder: PGO, for one, keeps a private key on the same volume.
  json::value mount = {{"name", socket->mount["name"].text()}, {"mountPath", kSocketDir}, {"readOnly", true}};
  if (!socket->inside.empty()) set(mount, "subPath", json::string(socket->inside));
  sources.mounts.push_back(mount);
  sources.flags["postgres-dsn"] = "host=" + std::string(kSocketDir) + database + " user=postgres";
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
