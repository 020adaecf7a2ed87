#include "injector/inject/route.hpp"

#include "base/names.hpp"
#include "base/text.hpp"
#include "injector/inject/container.hpp"

namespace hush::inject {
namespace {

constexpr std::string_view kHostConf = "/etc/host.conf";
constexpr std::string_view kPortSysctl = "net.ipv4.ip_unprivileged_port_start";
constexpr int kFirstUnprivilegedPort = 1024;

// An IP address may have only one entry, so the name joins the one that is there.
json::value* add_alias(json::array& aliases, std::string_view ip) {
  json::value* entry = find_item(aliases, "ip", ip);
  if (entry == nullptr) entry = &aliases.emplace_back(json::object{{"ip", ip}});
  json::array& names = ensure_list(*entry, "hostnames");
  if (std::ranges::find(names, json::value(kGateName)) == names.end()) names.emplace_back(kGateName);
  return entry;
}

void add_aliases(json::value& spec, const ApiAddress& api) {
  const std::string_view loopback = api.kind == ApiAddress::Kind::ipv6 ? "::1" : "127.0.0.1";
  json::array& aliases = ensure_list(spec, "hostAliases");
  for (json::value& entry : aliases) {
    const std::string_view ip = text_at(entry, "ip");
    if (ip == loopback || ip == api.host) continue;
    remove_items(ensure_list(entry, "hostnames"),
                 [](const json::value& name) { return name == json::value(kGateName); });
  }
  remove_items(aliases, [](const json::value& entry) { return list_at(entry, "hostnames").empty(); });

  add_alias(aliases, loopback);
  if (api.kind == ApiAddress::Kind::name) return;
  json::value* direct = add_alias(aliases, api.host);
  json::value* gate = find_item(aliases, "ip", loopback);
  if (direct < gate) std::rotate(direct, direct + 1, gate + 1);
}

void allow_port(json::value& spec, std::uint16_t port) {
  if (port >= kFirstUnprivilegedPort) return;
  json::array& sysctls = ensure_list(ensure_object(spec, {"securityContext"}), "sysctls");
  for (json::value& sysctl : sysctls) {
    std::string name(text_at(sysctl, "name"));
    std::ranges::replace(name, '/', '.');
    if (name != kPortSysctl) continue;
    const int first = parse_integer<int>(text_at(sysctl, "value")).value_or(kFirstUnprivilegedPort);
    if (first > port) set(sysctl, "value", json::string(std::to_string(port)));
    return;
  }
  // Some runtimes start from 0 unless a pod sets this, so a higher figure could take a port from another
  // container.
  sysctls.push_back({{"name", kPortSysctl}, {"value", "0"}});
}

void set_variable(json::value& container, std::string_view name, std::string_view value) {
  put_item(ensure_list(container, "env"), "name", {{"name", name}, {"value", value}});
}

}  // namespace

void route_through_gate(json::value& pod, std::string_view container, const ApiAddress& api) {
  // glibc gives only the first address of a name in /etc/hosts, unless host.conf or RESOLV_MULTI says
  // otherwise. Some images scrub the variable. The file comes from an annotation, so that it needs no other
  // object.
  set(ensure_object(pod, {"metadata", "annotations"}), kHostConfAnnotation, "multi on\n");
  const json::value annotation = {
      {"apiVersion", "v1"},
      {"fieldPath", "metadata.annotations['" + std::string(kHostConfAnnotation) + "']"}};
  const json::array items = one({{"path", "host.conf"}, {"fieldRef", annotation}});

  json::value& spec = pod.at("spec");
  put_volume(spec, {{"name", kHostConfVolume}, {"downwardAPI", json::object{{"items", items}}}});
  add_aliases(spec, api);
  allow_port(spec, api.port);

  json::value& patroni = *find_item(ensure_list(spec, "containers"), "name", container);
  set_variable(patroni, "KUBERNETES_SERVICE_HOST", kGateName);
  set_variable(patroni, "KUBERNETES_SERVICE_PORT", std::to_string(api.port));
  set_variable(patroni, "RESOLV_MULTI", "on");
  if (mount_at(patroni, kHostConf) == nullptr) {
    ensure_list(patroni, "volumeMounts")
        .push_back({{"name", kHostConfVolume},
                    {"mountPath", kHostConf},
                    {"subPath", "host.conf"},
                    {"readOnly", true}});
  }
}

}  // namespace hush::inject
