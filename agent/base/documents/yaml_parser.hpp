#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

// The syntax of YAML, by libyaml. Everything here throws Failure, which names the line.
namespace hush {

struct YamlNode {
  enum class Kind : std::uint8_t { scalar, sequence, mapping };

  Kind kind = Kind::scalar;
  std::size_t line = 0;
  std::string text;
  std::string tag;
  // Without quotes or a tag, so that its type depends on how it looks.
  bool plain = false;
  // In a mapping, keys and values by turns. An alias points to the node of its anchor.
  std::vector<const YamlNode*> children;
};

// Calls `each` with the root of every document. The limits on depth and on aliases have been checked by then.
void parse_yaml(std::string_view text, const std::function<void(const YamlNode&)>& each);

[[noreturn]] void fail_at(std::size_t line, const std::string& problem);

}  // namespace hush
