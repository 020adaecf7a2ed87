#include "tools/churn/diff.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <optional>

#include <boost/json/serialize.hpp>

#include "base/json.hpp"

namespace hush::churn {
namespace {

namespace json = boost::json;

// The members by which Kubernetes' own lists, and most custom ones, identify their elements.
constexpr std::array<std::string_view, 6> kListKeys{"name", "type", "uid", "ip", "mountPath", "key"};

using Elements = std::map<std::string_view, const json::value*>;

Digest digest(const json::value* value) {
  return value == nullptr ? kAbsent : std::hash<std::string>{}(json::serialize(*value)) | 1U;
}

// The list's elements by their member `key`, if each has a different one.
std::optional<Elements> by_key(const json::array& list, std::string_view key) {
  Elements elements;
  for (const json::value& element : list) {
    const json::value* id = element.is_object() ? element.get_object().if_contains(key) : nullptr;
    if (id == nullptr || !id->is_string() || !elements.emplace(id->get_string(), &element).second) {
      return std::nullopt;
    }
  }
  return elements;
}

// The recursion is as deep as the document, which the JSON parser has bounded.
class Differ {
 public:
  // A null pointer is a field that is absent.
  void compare(const json::value* before, const json::value* after) {
    if (before != nullptr && after != nullptr && *before == *after) return;
    if (at_bookkeeping()) return;
    const std::size_t known = changes_.size();
    compare_parts(before, after);
    // With no part to blame (a scalar, a reordered list, reformatted JSON), the whole has changed.
    if (changes_.size() == known && !at_root_or_metadata()) record(before, after);
  }

  std::vector<Change> take() { return std::move(changes_); }

 private:
  void compare_parts(const json::value* before, const json::value* after) {
    if (before == nullptr || after == nullptr) {
      // A map that comes or goes is named by its entries, but a list element by itself.
      const json::value* present = before != nullptr ? before : after;
      if (!present->is_object() || path_.back().kind != Step::Kind::field) return;
      const json::object none;
      compare_objects(before != nullptr ? before->get_object() : none,
                      after != nullptr ? after->get_object() : none);
    } else if (before->is_object() && after->is_object()) {
      compare_objects(before->get_object(), after->get_object());
    } else if (before->is_array() && after->is_array()) {
      compare_lists(before->get_array(), after->get_array());
    } else if (at_annotation()) {
      const json::value was = parse_json(JsonView(*before).text());
      const json::value is = parse_json(JsonView(*after).text());
      if (was.is_object() && is.is_object()) {
        path_.push_back({.kind = Step::Kind::embedded});
        compare_objects(was.get_object(), is.get_object());
        path_.pop_back();
      }
    }
  }

  void compare_objects(const json::object& before, const json::object& after) {
    for (const auto& member : after) {
      descend({.name = member.key()}, before.if_contains(member.key()), &member.value());
    }
    for (const auto& member : before) {
      if (!after.contains(member.key())) descend({.name = member.key()}, &member.value(), nullptr);
    }
  }

  void compare_lists(const json::array& before, const json::array& after) {
    for (const std::string_view key : kListKeys) {
      const auto was = by_key(before, key);
      const auto is = by_key(after, key);
      if (was && is) {
        compare_elements(key, *was, *is);
        return;
      }
    }
    if (before.size() != after.size() || !std::ranges::all_of(after, &json::value::is_object)) return;
    for (std::size_t i = 0; i < after.size(); ++i) {
      descend({.kind = Step::Kind::index, .name = std::to_string(i)}, &before[i], &after[i]);
    }
  }

  void compare_elements(std::string_view key, const Elements& before, const Elements& after) {
    const auto step = [key](std::string_view id) {
      return Step{.kind = Step::Kind::keyed, .name = std::string(key), .value = std::string(id)};
    };
    for (const auto& [id, element] : after) {
      const auto was = before.find(id);
      descend(step(id), was == before.end() ? nullptr : was->second, element);
    }
    for (const auto& [id, element] : before) {
      if (!after.contains(id)) descend(step(id), element, nullptr);
    }
  }

  void descend(Step step, const json::value* before, const json::value* after) {
    path_.push_back(std::move(step));
    compare(before, after);
    path_.pop_back();
  }

  void record(const json::value* before, const json::value* after) {
    changes_.push_back({.path = path_, .before = digest(before), .after = digest(after)});
  }

  [[nodiscard]] bool at_annotation() const {
    return path_.size() >= 3 && path_[path_.size() - 2].name == "annotations";
  }

  [[nodiscard]] bool at_root_or_metadata() const {
    return path_.empty() || (path_.size() == 1 && path_[0].name == "metadata");
  }

  // The items of a list lack the kind and version that the objects of a watch have.
  [[nodiscard]] bool at_bookkeeping() const {
    if (path_.size() == 1) return path_[0].name == "kind" || path_[0].name == "apiVersion";
    if (path_.size() != 2 || path_[0].name != "metadata") return false;
    const std::string& name = path_[1].name;
    return name == "resourceVersion" || name == "generation" || name == "managedFields";
  }

  Path path_;
  std::vector<Change> changes_;
};

}  // namespace

std::vector<Change> diff(const json::value& before, const json::value& after) {
  Differ differ;
  differ.compare(&before, &after);
  return differ.take();
}

}  // namespace hush::churn
