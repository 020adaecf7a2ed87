#include "sidecar/state/dir.hpp"

#include <fcntl.h>

#include "base/log.hpp"

namespace hush::state {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLargestFile = 64 << 10;

}  // namespace

std::optional<std::string> Dir::read(std::string_view name) const {
  if (path_.empty()) return std::nullopt;
  std::error_code unknown;
  const auto status = fs::symlink_status(path_ / name, unknown);
  if (!exists(status)) return std::nullopt;
  // Opening a named pipe would block the process that carries the leader lock.
  auto content = is_regular_file(status) ? os::read_file(path_ / name, kLargestFile)
                                         : Result<std::string>(Error{"it is not a regular file"});
  if (content) return *std::move(content);
  discard(name, content.error().message);
  return std::nullopt;
}

void Dir::write(std::string_view name, std::string_view content) const {
  if (path_.empty()) return;
  make_room_for(name);
  if (const auto written = os::replace_file(path_ / name, content, 0600); !written)
    log::warn("{}; a restarted container will have to do without it", written.error().message);
}

os::Descriptor Dir::create(std::string_view name) const {
  if (path_.empty()) return {};
  write(name, "");
  return os::Descriptor(::open((path_ / name).c_str(), O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
}

void Dir::discard(std::string_view name, std::string_view fault) const {
  std::error_code failed;
  fs::remove_all(path_ / name, failed);
  // One that cannot be removed is met again and again.
  log::write(failed ? log::Level::debug : log::Level::warn,
             fmt::format("discarding the damaged file {}: {}", (path_ / name).native(), fault));
}

bool Dir::marked(std::string_view name) const {
  const auto content = read(name);
  if (content && !content->empty()) discard(name, "it should be empty");
  return content && content->empty();
}

void Dir::mark(std::string_view name, bool set) const {
  if (marked(name) == set) return;
  std::error_code gone_already;
  if (set) {
    write(name, "");
  } else {
    fs::remove(path_ / name, gone_already);
  }
}

void Dir::make_room_for(std::string_view name) const {
  // New files and sockets are made under one of the last two names, and then renamed.
  for (const auto& each : {std::string(name), fmt::format(".{}.new", name), fmt::format("{}.new", name)}) {
    std::error_code absent;
    if (is_directory(fs::symlink_status(path_ / each, absent))) discard(each, "it is a folder");
  }
}

}  // namespace hush::state
