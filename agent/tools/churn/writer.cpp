#include "tools/churn/writer.hpp"

#include <algorithm>
#include <tuple>

namespace hush::churn {
namespace {

namespace json = boost::json;

// In a FieldsV1 set, "f:name" is a member and "k:{...}" a list element.
JsonView child(JsonView set, const Step& step) {
  if (step.kind == Step::Kind::field) return set["f:" + step.name];
  for (const auto& member : set.members()) {
    const std::string_view key = member.key();
    if (!key.starts_with("k:")) continue;
    // The server may key a list by other members than the diff does. Then any element has to do.
    const json::value parsed = parse_json(key.substr(2));
    const JsonView id = JsonView(parsed)[step.name];
    if (!id.exists() || id.text() == step.value) return member.value();
  }
  return {};
}

bool owns(JsonView set, const Path& path) {
  for (const Step& step : path) {
    set = child(set, step);
    if (!set.exists()) return false;
    if (set.members().empty()) return true;  // It owns this value as a whole.
  }
  return true;
}

bool is_renewed(JsonView entry, JsonView earlier_entries) {
  return std::ranges::none_of(earlier_entries.items(), [entry](JsonView earlier) {
    return std::ranges::all_of(
        std::initializer_list<std::string_view>{"manager", "operation", "subresource", "time"},
        [&](std::string_view key) { return earlier[key].text() == entry[key].text(); });
  });
}

}  // namespace

// A write renews its manager's time, but times are whole seconds. For a second write within one, there is
// ownership to go by: whoever changes a value becomes its only owner.
Writer find_writer(JsonView before, JsonView after, std::span<const Change> changes) {
  Writer writer;
  std::tuple<bool, std::ptrdiff_t, std::string_view> best;
  for (const JsonView entry : after["metadata"]["managedFields"].items()) {
    const bool renewed = is_renewed(entry, before["metadata"]["managedFields"]);
    const std::ptrdiff_t owned = std::ranges::count_if(changes, [entry](const Change& change) {
      const bool field_is_gone = change.after == kAbsent && !is_embedded(change.path);
      return !field_is_gone && owns(entry["fieldsV1"], change.path);
    });
    const std::tuple evidence{renewed, owned, entry["time"].text()};
    if ((renewed || owned > 0) && evidence > best) {
      best = evidence;
      writer.manager = entry["manager"].text().empty() ? kUnknownManager : entry["manager"].text();
      writer.applied = entry["operation"].text() == "Apply";
    }
  }
  return writer;
}

void forget_ownership(json::value& object) {
  json::error_code error;
  json::value* entries = object.find_pointer("/metadata/managedFields", error);
  if (entries == nullptr || !entries->is_array()) return;
  for (json::value& entry : entries->get_array()) {
    if (entry.is_object()) entry.get_object().erase("fieldsV1");
  }
}

}  // namespace hush::churn
