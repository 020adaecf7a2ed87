#include "injector/inject/stamp.hpp"

#include <array>
#include <map>
#include <set>
#include <span>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>
#include <openssl/sha.h>

#include "base/names.hpp"
#include "injector/inject/limits.hpp"
#include "injector/inject/route.hpp"

namespace hush::inject {
namespace {

json::value canonical(const json::value& value) {
  if (value.is_array()) {
    json::array items;
    for (const json::value& item : value.get_array()) items.push_back(canonical(item));
    return items;
  }
  if (!value.is_object()) return value;
  std::map<std::string_view, const json::value*> sorted;
  for (const auto& member : value.get_object()) sorted[member.key()] = &member.value();
  json::object members;
  for (const auto& [key, member] : sorted) {
    const bool is_quantity = key == "cpu" || key == "memory" || key == "ephemeral-storage";
    members[key] =
        is_quantity ? json::value(json::string(fmt::format("{:.0f}", amount(*member)))) : canonical(*member);
  }
  return members;
}

}  // namespace

std::string hash_of(const json::value& value) {
  const std::string text = json::serialize(canonical(value));
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(std::span(digest).first<4>(), ""));
}

Stamp stamp_of(const Sidecar& sidecar, const Plan& plan) {
  json::array containers = sidecar.containers;
  json::array sizing = one(sidecar.borrows_user);
  for (json::value& container : containers) {
    json::object& fields = container.as_object();
    for (const std::string_view key :
         {"runAsUser", "runAsGroup", "runAsNonRoot", "seccompProfile", "seLinuxOptions"})
      fields["securityContext"].as_object().erase(key);
    for (const std::string_view key : {"imagePullPolicy", "resources", "securityContext"}) {
      sizing.push_back(fields[key]);
      fields.erase(key);
    }
    fields.erase("image");
    // The token's volume has a random name.
    remove_items(fields["volumeMounts"].as_array(),
                 [](JsonView mount) { return mount["mountPath"].text() == kAccountDir; });
  }
  json::array volumes = sidecar.volumes;
  remove_items(volumes, [](JsonView volume) { return volume["name"].text() == kTokenVolume; });

  const std::string_view patroni = plan.patroni["name"].text();
  json::value routed = json::object{};
  ensure_list(ensure_object(routed, {"spec"}), "containers").push_back(json::object{{"name", patroni}});
  route_through_gate(routed, patroni, plan.config.api);

  const std::set secrets(plan.config.image_pull_secrets.begin(), plan.config.image_pull_secrets.end());
  return {hash_of(json::array{containers, volumes, routed, json::array(secrets.begin(), secrets.end())}),
          hash_of(sizing)};
}

}  // namespace hush::inject
