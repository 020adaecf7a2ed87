#include "tools/terminal/style.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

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
  const auto starts_character = [](char c) { return (static_cast<unsigned char>(c) & 0xc0U) != 0x80; };
  return static_cast<std::size_t>(std::ranges::count_if(text, starts_character));
}

}  // namespace hush::terminal
