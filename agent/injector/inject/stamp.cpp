#include "injector/inject/stamp.hpp"

#include <array>
#include <map>
#include <span>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>
#include <openssl/sha.h>

#include "base/names.hpp"
#include "injector/inject/limits.hpp"
#include "injector/inject/route.hpp"
#include "injector/inject/sidecar.hpp"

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
    members[key] = is_quantity ? json::value(static_cast<double>(amount(*member))) : canonical(*member);
  }
  return members;
}

}  // namespace

std::string hash_of(const json::value& value) {
  const std::string text = json::serialize(canonical(value));
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(std::span(digest).first<8>(), ""));
}

std::string stamp_of(const Plan& plan) {
  // The plan is applied to an empty pod, so a release that changes the layout changes the stamp by itself.
  Plan blank{.config = plan.config,
             .preset = plan.preset,
             .token_mount = {{"name", kTokenVolume}},
             .upstream = plan.upstream,
             .resources = {.agent = plan.config.resources}};
  blank.config.image.clear();
  if (plan.config.spare) blank.resources.spare = plan.config.spare_resources;
  const Sidecar sidecar = make_sidecar({}, blank);

  const std::string_view patroni = plan.patroni["name"].text();
  json::value routed = json::object{};
  ensure_list(ensure_object(routed, {"spec"}), "containers").push_back(json::object{{"name", patroni}});
  route_through_gate(routed, patroni, plan.config.api);

  const auto& secrets = plan.config.image_pull_secrets;
  return hash_of(json::array{sidecar.containers, sidecar.volumes, routed,
                             json::array(secrets.begin(), secrets.end()),
                             static_cast<int>(plan.config.postgres.kind), plan.preset.socket_directory,
                             plan.preset.rest_ca, plan.preset.user_from_fs_group});
}

}  // namespace hush::inject
