#include "sidecar/rules/pod.hpp"

#include <algorithm>

#include <boost/json/serialize.hpp>
#include <simdjson.h>

#include "base/text.hpp"

namespace hush::rules {
namespace {

namespace ondemand = simdjson::ondemand;

std::string text(ondemand::value value) {
  return std::string(value.get_string().value());
}

void read_annotations(ondemand::object annotations, Pod& pod) {
  for (ondemand::field field : annotations) {
    const std::string_view key = field.unescaped_key();
    if (key == "status") {
      const auto token = trim(field.value().raw_json_token());
      pod.status_at = static_cast<std::size_t>(token.data() - pod.json.data());
      pod.status_size = token.size();
      pod.status = text(field.value());
    } else if (key.starts_with(kAnnotationPrefix)) {
      pod.hush_annotations.emplace(key.substr(kAnnotationPrefix.size()), text(field.value()));
    }
  }
}

void read_metadata(ondemand::object metadata, Pod& pod) {
  for (ondemand::field field : metadata) {
    const std::string_view key = field.unescaped_key();
    auto& value = field.value();
    if (value.type() == ondemand::json_type::null) continue;
    if (key == "name") pod.name = text(value);
    if (key == "uid") pod.uid = text(value);
    if (key == "resourceVersion") pod.version = parse_version(text(value)).value_or(ResourceVersion{});
    if (key == "deletionTimestamp") pod.terminating = true;
    if (key == "annotations") read_annotations(value, pod);
    if (key == "labels") {
      for (ondemand::field label : value.get_object()) {
        const std::string_view name = label.unescaped_key();
        pod.labels.emplace(name, text(label.value()));
      }
    }
  }
}

void read_pod_status(ondemand::object status, Pod& pod) {
  for (ondemand::field field : status) {
    const std::string_view key = field.unescaped_key();
    if (key == "podIP") pod.ip = text(field.value());
    if (key == "phase") {
      const auto phase = text(field.value());
      pod.finished = phase == "Succeeded" || phase == "Failed";
    }
  }
}

}  // namespace

std::optional<ResourceVersion> parse_version(std::string_view text) {
  const auto number = parse_integer<std::uint64_t>(text);
  return number ? std::optional(ResourceVersion{*number}) : std::nullopt;
}

std::string Pod::json_with_status(std::string_view replacement) const {
  return std::string(json).replace(status_at, status_size,
                                   boost::json::serialize(boost::json::string_view(replacement)));
}

Result<Pod> parse_pod(std::string_view json) try {
  constexpr std::string_view kType = R"("kind":"Pod","apiVersion":"v1",)";
  Pod pod;
  pod.json.reserve(json.size() + kType.size() + simdjson::SIMDJSON_PADDING);
  pod.json = trim(json);

  ondemand::parser parser;
  ondemand::document document = parser.iterate(pod.json);
  std::optional<std::string> kind;
  for (ondemand::field field : document.get_object()) {
    const std::string_view key = field.unescaped_key();
    if (key == "kind") kind = text(field.value());
    if (key == "metadata") read_metadata(field.value(), pod);
    if (key == "status") read_pod_status(field.value(), pod);
  }
  if (kind.value_or("Pod") != "Pod" || pod.name.empty() || pod.uid.empty() ||
      pod.version == ResourceVersion{}) {
    return Error{"it is not a pod with a name, a UID and a numeric resourceVersion"};
  }
  // A list's items do not say what they are, but the gate also sends them alone.
  if (!kind) {
    pod.json.insert(pod.json.find('{') + 1, kType);
    pod.status_at += kType.size();
  }
  return pod;
} catch (const simdjson::simdjson_error& error) {
  return Error{std::string("the pod's JSON cannot be read: ") + error.what()};
}

std::optional<Labels> parse_selector(std::string_view text) {
  if (text.find_first_of("!()<> ") != std::string_view::npos) return std::nullopt;
  Labels selector;
  for (const auto requirement : split(text, ',')) {
    const auto sides = split(requirement, '=');
    if (sides.size() != 2 || sides[0].empty() || !selector.emplace(sides[0], sides[1]).second)
      return std::nullopt;
  }
  return selector;
}

std::string to_selector(const Labels& selector) {
  std::string text;
  for (const auto& [key, value] : selector)
    text.append(text.empty() ? "" : ",").append(key).append("=").append(value);
  return text;
}

bool matches(const Labels& selector, const Labels& labels) {
  return std::ranges::includes(labels, selector);
}

}  // namespace hush::rules
