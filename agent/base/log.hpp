#pragma once

#include <string>
#include <string_view>
#include <utility>

#include <fmt/core.h>

// One line per call, on standard error. A message cannot break out of its line, whatever it holds.
namespace hush::log {

enum class Level { debug, info, warn, error };
enum class Format { text, json };

void configure(Level level, Format format);
void write(Level level, std::string_view message);

template <class... Args>
void debug(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::debug, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::info, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void warn(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::warn, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void error(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::error, fmt::format(format, std::forward<Args>(args)...));
}

// For a thing that is retried: says once that it fails, and once that it works again.
class Trouble {
 public:
  void report(std::string message);
  void clear(std::string_view message = {});

 private:
  std::string reported_;
};

}  // namespace hush::log
