#include "injector/inject/route.hpp"

#include "base/names.hpp"
#include "base/text.hpp"
#include "injector/inject/container.hpp"
#include "injector/inject/proxy.hpp"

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

void add_aliases(json::value& spec, const net::Address& api) {
  const std::string loopback = gate_address(api).host;
  json::array& aliases = ensure_list(spec, "hostAliases");
  for (json::value& entry : aliases) {
    const std::string_view ip = JsonView(entry)["ip"].text();
    if (ip == loopback || ip == api.host) continue;
    remove_items(ensure_list(entry, "hostnames"),
                 [](const json::value& name) { return name == json::value(kGateName); });
  }
  remove_items(aliases,
               [](const json::value& entry) { return JsonView(entry)["hostnames"].items().empty(); });

  add_alias(aliases, loopback);
  if (!net::is_ip(api.host)) return;
  json::value* direct = add_alias(aliases, api.host);
  json::value* gate = find_item(aliases, "ip", loopback);
  if (direct < gate) std::rotate(direct, direct + 1, gate + 1);
}

bool is_port_sysctl(JsonView sysctl) {
  std::string name = sysctl["name"].str();
  std::ranges::replace(name, '/', '.');
  return name == kPortSysctl;
}

void allow_port(json::value& spec, std::uint16_t port) {
  if (allows_port(spec, port)) return;
  json::array& sysctls = ensure_list(ensure_object(spec, {"securityContext"}), "sysctls");
  if (auto* earlier = std::ranges::find_if(sysctls, is_port_sysctl); earlier != sysctls.end()) {
    set(*earlier, "value", json::string(std::to_string(port)));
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

bool allows_port(JsonView spec, std::uint16_t port) {
  return port >= kFirstUnprivilegedPort ||
         std::ranges::any_of(spec["securityContext"]["sysctls"].items(), [&](JsonView sysctl) {
           return is_port_sysctl(sysctl) &&
                  parse_integer<int>(sysctl["value"].text()).value_or(kFirstUnprivilegedPort) <= port;
         });
}

void route_through_gate(json::value& pod, std::string_view container, const net::Address& api) {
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
  exempt_gate_from_proxy(patroni);
  if (!mount_at(patroni, kHostConf).exists()) {
    ensure_list(patroni, "volumeMounts")
        .push_back({{"name", kHostConfVolume},
                    {"mountPath", kHostConf},
                    {"subPath", "host.conf"},
                    {"readOnly", true}});
  }
}

}  // namespace hush::inject
