#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <boost/json/value.hpp>

namespace hush {

// Reads JSON of uncertain shape: whatever is absent, or of another type, reads as empty.
// Like a string_view, it must not outlive what it looks at.
class JsonView {
 public:
  JsonView() = default;
  JsonView(const boost::json::value& value) : value_(&value) {}

  JsonView operator[](std::string_view key) const;

  // Whether there is a value other than null.
  [[nodiscard]] bool exists() const { return value_ != nullptr && !value_->is_null(); }
  [[nodiscard]] bool is_true() const;
  [[nodiscard]] std::string_view text() const;
  [[nodiscard]] std::string str() const { return std::string(text()); }
  [[nodiscard]] std::optional<std::int64_t> integer() const;
  // An RFC 3339 time, to the second.
  [[nodiscard]] std::optional<std::chrono::system_clock::time_point> time() const;
  [[nodiscard]] std::span<const boost::json::value> items() const;
  [[nodiscard]] std::span<const boost::json::key_value_pair> members() const;
  // The first item of a list whose member `key` is the text `wanted`.
  [[nodiscard]] JsonView find(std::string_view key, std::string_view wanted) const;
  // Null if it is absent.
  [[nodiscard]] const boost::json::value& value() const;
  [[nodiscard]] boost::json::value copy() const { return value(); }

  // For Kubernetes objects.
  [[nodiscard]] std::string name() const { return (*this)["metadata"]["name"].str(); }
  [[nodiscard]] std::string namespace_name() const { return (*this)["metadata"]["namespace"].str(); }
  // "namespace/name", or the name alone for an object that has no namespace.
  [[nodiscard]] std::string qualified_name() const;
  [[nodiscard]] JsonView label(std::string_view key) const { return (*this)["metadata"]["labels"][key]; }
  [[nodiscard]] JsonView annotation(std::string_view key) const {
    return (*this)["metadata"]["annotations"][key];
  }

 private:
  const boost::json::value* value_ = nullptr;
};

// Kept within the range of the clock, which ends in 2262: "never" is often written as the year 9999.
std::chrono::system_clock::time_point wall_time(std::int64_t unix_seconds);

// Null if the text is not JSON. It allows the depth of a custom resource's schema and managed fields.
boost::json::value parse_json(std::string_view text);

// Indented, with a final newline.
std::string pretty_json(const boost::json::value& value);

}  // namespace hush
