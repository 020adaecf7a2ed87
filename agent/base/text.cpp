#include "base/text.hpp"

#include <boost/locale/utf.hpp>
#include <fmt/core.h>

namespace hush {

std::string_view trim(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  constexpr std::string_view kSpace = " \t\r\n";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  const auto first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (auto end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string printable(std::string_view text) {
  namespace utf = boost::locale::utf;
  std::string out;
  for (const auto* at = text.begin(); at != text.end();) {
    const auto* next = at;
    const auto point = utf::utf_traits<char>::decode(next, text.end());
    const bool control = point < 0x20 || (point >= 0x7F && point < 0xA0);
    if (control || point == utf::illegal || point == utf::incomplete) {
      out += fmt::format("\\x{:02x}", static_cast<unsigned char>(*at++));
    } else {
      out.append(at, next);
      at = next;
    }
  }
  return out;
}

std::string in_quotes(std::string_view text) {
  constexpr std::size_t kLongest = 200;
  return fmt::format("\"{}{}\"", printable(text.substr(0, kLongest)), text.size() > kLongest ? "..." : "");
}

}  // namespace hush
