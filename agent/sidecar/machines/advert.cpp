#include "sidecar/machines/advert.hpp"

#include <boost/json/serialize.hpp>

#include "base/json.hpp"

namespace hush::machines {
namespace {

boost::json::value peer_annotation(const Pod& pod) {
  const auto annotation = pod.hush_annotations.find("peer");
  return annotation == pod.hush_annotations.end() ? boost::json::value() : parse_json(annotation->second);
}

}  // namespace

std::optional<Advert> advert_of(const Pod& pod) {
  const auto parsed = peer_annotation(pod);
  const auto port = JsonView(parsed)["port"].integer().value_or(0);
  auto fingerprint = JsonView(parsed)["fingerprint"].str();
  if (port <= 0 || port > 65535 || fingerprint.empty()) return std::nullopt;
  return Advert{static_cast<std::uint16_t>(port), std::move(fingerprint)};
}

std::optional<Labels> advertised_selector(const Pod& pod) {
  const auto parsed = peer_annotation(pod);
  auto selector = model::parse_selector(JsonView(parsed)["selector"].text());
  return selector && model::matches(*selector, pod.labels) ? selector : std::nullopt;
}

std::optional<std::string> advert_patch(const Pod& pod, const Advert& advert,
                                        const std::optional<Labels>& selector) {
  using boost::json::object;
  using boost::json::serialize;
  // Patroni lists its pods before it writes a status and so becomes a peer. Waiting for that saves a write.
  if (!selector && !pod.status) return std::nullopt;
  const bool usable = selector && model::matches(*selector, pod.labels);
  if (advert_of(pod) == advert && (!usable || advertised_selector(pod))) return std::nullopt;
  object annotation{{"port", advert.port}, {"fingerprint", advert.fingerprint}};
  if (usable) annotation["selector"] = model::to_selector(*selector);
  return serialize(
      object{{"metadata", object{{"uid", pod.uid},
                                 {"annotations", object{{"patroni-hush/peer", serialize(annotation)}}}}}});
}

}  // namespace hush::machines
