#include "base/log.hpp"

#include <array>
#include <memory>

#include <boost/json/serialize.hpp>
#include <poll.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <unistd.h>

#include "base/text.hpp"

namespace hush::log {
namespace {

struct Output {
  spdlog::logger logger{"", std::make_shared<spdlog::sinks::stderr_sink_st>()};
  Format format = Format::text;

  Output() { set(Level::info, Format::text); }

  static spdlog::level::level_enum convert(Level level) {
    constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                 spdlog::level::err};
    return kLevels.at(static_cast<std::size_t>(level));
  }

  void set(Level level, Format wanted) {
    format = wanted;
    logger.set_level(convert(level));
    logger.set_pattern(format == Format::json
                           ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":%v})"
                           : "%Y-%m-%dT%H:%M:%S.%eZ %l: %v",
                       spdlog::pattern_time_type::utc);
  }
};

Output& output() {
  static Output instance;
  return instance;
}

// A container runtime that has stopped reading must not block the thread that carries the leader lock.
bool has_room() {
  pollfd standard_error{.fd = STDERR_FILENO, .events = POLLOUT};
  return ::poll(&standard_error, 1, 0) != 0;
}

}  // namespace

void configure(Level level, Format format) {
  output().set(level, format);
}

void write(Level level, std::string_view message) {
  auto& out = output();
  if (!out.logger.should_log(Output::convert(level)) || !has_room()) return;
  constexpr std::size_t kLongest = 2000;
  auto line = printable(message.substr(0, kLongest));
  if (out.format == Format::json) line = boost::json::serialize(boost::json::string_view(line));
  out.logger.log(Output::convert(level), spdlog::string_view_t(line));
}

void Trouble::report(std::string message) {
  if (message == reported_) return;
  write(Level::warn, message);
  reported_ = std::move(message);
}

void Trouble::clear(std::string_view message) {
  if (!reported_.empty() && !message.empty()) write(Level::info, message);
  reported_.clear();
}

}  // namespace hush::log
