#include "sidecar/machines/advert.hpp"

#include <boost/json/serialize.hpp>

#include "base/json.hpp"

namespace hush::machines {

std::optional<Advert> advert_of(const Pod& pod) {
  const auto annotation = pod.hush_annotations.find("peer");
  if (annotation == pod.hush_annotations.end()) return std::nullopt;
  const auto parsed = parse_json(annotation->second);
  const auto port = JsonView(parsed)["port"].integer().value_or(0);
  auto fingerprint = JsonView(parsed)["fingerprint"].str();
  if (port <= 0 || port > 65535 || fingerprint.empty()) return std::nullopt;
  return Advert{static_cast<std::uint16_t>(port), std::move(fingerprint)};
}

std::string advert_patch(const Advert& advert, const std::string& pod_uid) {
  using boost::json::object;
  using boost::json::serialize;
  const auto annotation = serialize(object{{"port", advert.port}, {"fingerprint", advert.fingerprint}});
  return serialize(object{
      {"metadata", object{{"uid", pod_uid}, {"annotations", object{{"patroni-hush/peer", annotation}}}}}});
}

}  // namespace hush::machines
