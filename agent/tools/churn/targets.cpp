#include "tools/churn/targets.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace hush::churn {

Result<std::vector<Target>> parse_targets(const std::vector<std::string>& words) {
  if (words.empty()) return std::vector<Target>{{"pods"}};
  const bool paired = words.front().find('/') != std::string::npos;
  std::vector<Target> targets;
  for (const std::string& word : words) {
    const auto parts = split(word, '/');
    if (parts.size() > 2 || parts.front().empty() || parts.back().empty() ||
        (parts.size() == 2 && word.find(',') != std::string::npos)) {
      return Error{in_quotes(word) + " is not a resource; write it like pods,endpoints or statefulset/db"};
    }
    if (paired != (parts.size() == 2)) {
      return Error{in_quotes(word) + " mixes two forms; write either `pod a b` or `pod/a pod/b`"};
    }
    if (paired) targets.push_back({std::string(parts.front()), std::string(parts.back())});
  }
  if (paired) return targets;

  for (const std::string_view resource : split(words.front(), ',')) {
    if (resource.empty()) continue;
    if (words.size() == 1) targets.push_back({std::string(resource)});
    for (std::size_t i = 1; i < words.size(); ++i) targets.push_back({std::string(resource), words[i]});
  }
  if (targets.empty()) return Error{in_quotes(words.front()) + " names no resource"};
  return targets;
}

}  // namespace hush::churn
