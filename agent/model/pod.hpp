#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace hush::model {

using Labels = std::map<std::string, std::string, std::less<>>;

// Kubernetes calls it opaque, but Patroni compares it as a number, and the mirror must agree with Patroni.
struct ResourceVersion {
  std::uint64_t number = 0;
  auto operator<=>(const ResourceVersion&) const = default;
};
std::optional<ResourceVersion> parse_version(std::string_view text);

// A pod's JSON as the API server sent it, without its containers, volumes and managedFields, and the little
// that the agent needs to know of it.
struct Pod {
  std::string name;
  std::string uid;
  ResourceVersion version;
  std::string ip;
  bool ready = false;
  bool terminating = false;
  bool finished = false;
  Labels labels;
  Labels hush_annotations;            // those with kKeyPrefix, without it
  std::optional<std::string> status;  // Patroni's annotation

  // Where a value lies in `json`, with its quotes.
  struct Span {
    std::size_t at = 0;
    std::size_t size = 0;
  };
  std::string json;
  Span status_span;
  Span version_span;

  // `json` with another status annotation, if it has one, and another resourceVersion, if one is given.
  // No other byte changes.
  std::string json_with(std::string_view shown_status, std::string_view shown_version = {}) const;

  // Whether a Patroni in it may be reading the other members' positions.
  bool is_member() const { return status && !terminating && !finished; }
};

Result<Pod> parse_pod(std::string_view json);

// A label selector of the only form that Patroni sends: "a=b,c=d".
std::optional<Labels> parse_selector(std::string_view text);
std::string to_selector(const Labels& selector);
bool matches(const Labels& selector, const Labels& labels);

}  // namespace hush::model
