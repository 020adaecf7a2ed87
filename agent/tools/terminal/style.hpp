#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace hush::terminal {

enum class Tone : std::uint8_t { plain, bold, good, warning, bad };

// How text is laid out. The defaults suit a file or a pipe.
struct Style {
  bool colour = false;
  std::size_t columns = 100;

  // Colour only on a terminal, and not with NO_COLOR set or TERM=dumb.
  static Style of(int descriptor);

  // The text in colour, with its control characters spelt out: names and messages come from the cluster.
  [[nodiscard]] std::string paint(std::string_view text, Tone tone) const;

  // The text in lines that fit. `lead` starts the first, and as many spaces start the others.
  // What stands between backquotes is never broken, so that a command can be copied.
  [[nodiscard]] std::string paragraph(std::string_view lead, std::string_view text) const;
};

// A line that is rewritten in place, and erased at the end. Anywhere but on a terminal it prints nothing.
class StatusLine {
 public:
  explicit StatusLine(int descriptor) : descriptor_(descriptor) {}
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;
  ~StatusLine() { show(""); }

  void show(std::string_view text) const;

 private:
  int descriptor_;
};

// What replaces a terminal's contents with `text`, without flicker.
std::string whole_screen(std::string_view text);

// Whether the descriptor is a terminal that can move its cursor.
bool is_terminal(int descriptor);

// The columns that UTF-8 text takes: two for a wide character, none for a combining one.
std::size_t width(std::string_view text);

}  // namespace hush::terminal
