#include "model/pod.hpp"

#include <algorithm>
#include <array>

#include <boost/json/serialize.hpp>
#include <simdjson.h>

#include "base/names.hpp"
#include "base/text.hpp"

namespace hush::model {
namespace {

namespace ondemand = simdjson::ondemand;

std::string text(ondemand::value value) {
  return std::string(value.get_string().value());
}

Pod::Span span_of(std::string_view token, const Pod& pod) {
  token = trim(token);
  return {static_cast<std::size_t>(token.data() - pod.json.data()), token.size()};
}

// These lists are most of a pod. Patroni reads none of them, but would build an object for each of their
// entries at every event.
constexpr auto kUnread = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"spec", "containers"},
    {"spec", "initContainers"},
    {"spec", "volumes"},
    {"metadata", "managedFields"},
    {"status", "containerStatuses"},
    {"status", "initContainerStatuses"},
});

void drop_list(ondemand::parser& parser, std::string& json, std::string_view section, std::string_view name) {
  ondemand::document document = parser.iterate(json);
  ondemand::object fields;
  if (document[section].get(fields) != simdjson::SUCCESS) return;
  for (ondemand::field field : fields) {
    if (field.key() != name || field.value().type() != ondemand::json_type::array) continue;
    const auto key = static_cast<std::size_t>(field.key().raw() - json.data()) - 1;
    const auto value = trim(field.value().get_array().value().raw_json().value());
    auto end = static_cast<std::size_t>(value.data() - json.data()) + value.size();
    auto begin = json.find_last_of("{,", key);
    // One comma goes with the field: the one before it, or else the one after.
    if (json[begin] == '{') {
      ++begin;
      if (const auto next = json.find_first_of(",}", end); next != std::string::npos && json[next] == ',')
        end = next + 1;
    }
    json.erase(begin, end - begin);
    return;
  }
}

void read_annotations(ondemand::object annotations, Pod& pod) {
  for (ondemand::field field : annotations) {
    const std::string_view key = field.unescaped_key();
    if (key == "status") {
      pod.status_span = span_of(field.value().raw_json_token(), pod);
      pod.status = text(field.value());
    } else if (key.starts_with(kKeyPrefix)) {
      pod.hush_annotations.emplace(key.substr(kKeyPrefix.size()), text(field.value()));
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
    if (key == "resourceVersion") {
      pod.version_span = span_of(value.raw_json_token(), pod);
      pod.version = parse_version(text(value)).value_or(ResourceVersion{});
    }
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

bool says_ready(ondemand::object condition) {
  int matches = 0;
  for (ondemand::field field : condition) {
    const std::string_view key = field.unescaped_key();
    if (key == "type" || key == "status")
      matches += text(field.value()) == (key == "type" ? "Ready" : "True") ? 1 : 0;
  }
  return matches == 2;
}

void read_pod_status(ondemand::object status, Pod& pod) {
  for (ondemand::field field : status) {
    const std::string_view key = field.unescaped_key();
    if (key == "podIP") pod.ip = text(field.value());
    if (key == "conditions" && field.value().type() == ondemand::json_type::array) {
      for (ondemand::object condition : field.value().get_array())
        pod.ready = says_ready(condition) || pod.ready;
    }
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

std::string Pod::json_with(std::string_view shown_status, std::string_view shown_version) const {
  auto edited = json;
  const auto put = [&](Span span, std::string_view value) {
    edited.replace(span.at, span.size, boost::json::serialize(boost::json::string_view(value)));
  };
  // The later one goes first, so that the other stays where it is.
  const bool status_is_later = status_span.at > version_span.at;
  if (status && status_is_later) put(status_span, shown_status);
  if (!shown_version.empty()) put(version_span, shown_version);
  if (status && !status_is_later) put(status_span, shown_status);
  return edited;
}

Result<Pod> parse_pod(std::string_view json) try {
  constexpr std::string_view kType = R"("kind":"Pod","apiVersion":"v1",)";
  Pod pod;
  ondemand::parser parser;
  {
    std::string whole;
    whole.reserve(json.size() + simdjson::SIMDJSON_PADDING);
    whole = trim(json);
    for (const auto& [section, name] : kUnread) drop_list(parser, whole, section, name);
    pod.json.reserve(whole.size() + kType.size() + simdjson::SIMDJSON_PADDING);
    pod.json.append(whole);
  }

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
    pod.status_span.at += kType.size();
    pod.version_span.at += kType.size();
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

}  // namespace hush::model
