#include "sidecar/peers/advert.hpp"

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "base/json_lookup.hpp"

namespace hush::peers {

std::optional<Advert> advert_of(const rules::Pod& pod) {
  const auto annotation = pod.hush_annotations.find("peer");
  if (annotation == pod.hush_annotations.end()) return std::nullopt;
  simdjson::dom::parser parser;
  const auto object = lookup::parse_object(parser, annotation->second);
  if (!object) return std::nullopt;
  const auto port = lookup::get<std::uint64_t>((*object)["port"]).value_or(0);
  auto fingerprint = lookup::text((*object)["fingerprint"]);
  if (port == 0 || port > 65535 || fingerprint.empty()) return std::nullopt;
  return Advert{static_cast<std::uint16_t>(port), std::move(fingerprint)};
}

std::string advert_patch(const Advert& advert, const std::string& pod_uid) {
  using boost::json::object;
  using boost::json::serialize;
  const auto annotation = serialize(object{{"port", advert.port}, {"fingerprint", advert.fingerprint}});
  return serialize(object{
      {"metadata", object{{"uid", pod_uid}, {"annotations", object{{"patroni-hush/peer", annotation}}}}}});
}

}  // namespace hush::peers
