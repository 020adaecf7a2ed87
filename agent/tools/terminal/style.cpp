#include "tools/terminal/style.hpp"

#include <algorithm>
#include <clocale>
#include <cstdio>
#include <cstdlib>
#include <cwchar>
#include <vector>

#include <boost/locale/encoding_utf.hpp>
#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/text.hpp"

namespace hush::terminal {
namespace {

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::string_view escape_code(Tone tone) {
  switch (tone) {
    case Tone::bold:
      return "\x1b[1m";
    case Tone::good:
      return "\x1b[32m";
    case Tone::warning:
      return "\x1b[33m";
    case Tone::bad:
      return "\x1b[31m";
    case Tone::plain:
      break;
  }
  return "";
}

std::vector<std::string> words(std::string_view text) {
  std::vector<std::string> found(1);
  bool quoted = false;
  for (const char c : text) {
    if (c == '`') quoted = !quoted;
    if (c != ' ' || quoted) {
      found.back() += c;
    } else if (!found.back().empty()) {
      found.emplace_back();
    }
  }
  return found;
}

}  // namespace

bool is_terminal(int descriptor) {
  return isatty(descriptor) == 1 && environment("TERM") != "dumb";
}

Style Style::of(int descriptor) {
  Style style;
  if (!is_terminal(descriptor)) return style;
  style.colour = environment("NO_COLOR").empty();
  winsize size{};
  if (ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) {
    style.columns = std::min<std::size_t>(size.ws_col, style.columns);
  }
  return style;
}

std::string Style::paint(std::string_view text, Tone tone) const {
  if (!colour || tone == Tone::plain) return printable(text);
  return fmt::format("{}{}\x1b[0m", escape_code(tone), printable(text));
}

std::string Style::paragraph(std::string_view lead, std::string_view text) const {
  const std::size_t margin = width(lead);
  std::string out(lead);
  std::size_t used = margin;
  for (const std::string& word : words(printable(text))) {
    if (used > margin && used + 1 + width(word) > columns) {
      out += "\n" + std::string(margin, ' ');
      used = margin;
    } else if (used > margin) {
      out += ' ';
      ++used;
    }
    out += word;
    used += width(word);
  }
  return out + "\n";
}

void StatusLine::show(std::string_view text) const {
  if (!is_terminal(descriptor_)) return;
  // A line that wrapped could not be erased.
  const std::string line = printable(text.substr(0, Style::of(descriptor_).columns - 1));
  dprintf(descriptor_, "\r%s\x1b[K", line.c_str());
}

std::string whole_screen(std::string_view text) {
  std::string out = "\x1b[H";
  for (const char c : text) {
    if (c == '\n') out += "\x1b[K";
    out += c;
  }
  return out + "\x1b[J";
}

std::size_t width(std::string_view text) {
  // The process's own locale stays "C", whatever the user's is.
  static const locale_t kUnicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = uselocale(kUnicode);
  std::size_t columns = 0;
  for (const wchar_t character :
       boost::locale::conv::utf_to_utf<wchar_t>(text.data(), text.data() + text.size())) {
    const int taken = wcwidth(character);
    columns += taken < 0 ? 1 : static_cast<std::size_t>(taken);
  }
  uselocale(before);
  return columns;
}

}  // namespace hush::terminal
