#include "settings/annotations.hpp"

#include "base/json.hpp"
#include "base/names.hpp"
#include "base/text.hpp"

namespace hush::settings {

model::Labels parse_annotations(std::string_view text) {
  model::Labels found;
  // Each line is key="value", quoted by Go, which differs from JSON only in rare control characters.
  for (std::string_view line : split(text, '\n')) {
    if (!line.starts_with(kKeyPrefix)) continue;
    line.remove_prefix(kKeyPrefix.size());
    const std::size_t equals = line.find('=');
    const boost::json::value value = parse_json(line.substr(equals + 1));
    if (value.is_string()) found[std::string(line.substr(0, equals))] = value.get_string();
  }
  return found;
}

}  // namespace hush::settings
