#include "base/files.hpp"

#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.hpp"

namespace hush::os {
namespace {

Error failed_to(std::string_view verb, const std::filesystem::path& path) {
  return errno_error("cannot " + std::string(verb) + " " + printable(path.native()));
}

// Has `make` create a neighbour of `path`, and renames that into place.
template <class Make>
Result<> replace(const std::filesystem::path& path, Make make) {
  const auto draft = path.parent_path() / ("." + path.filename().native() + ".new");
  ::unlink(draft.c_str());
  if (make(draft) && ::rename(draft.c_str(), path.c_str()) == 0) return {};
  auto error = failed_to("write", path);
  ::unlink(draft.c_str());
  return error;
}

}  // namespace

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  const Descriptor old(std::exchange(number_, other.release()));
  return *this;
}

Descriptor::~Descriptor() {
  const int saved = errno;
  if (number_ >= 0) ::close(number_);
  errno = saved;
}

int Descriptor::release() {
  return std::exchange(number_, -1);
}

Error errno_error(std::string_view what) {
  const auto cause = std::generic_category().message(errno);
  return Error{std::string(what) + ": " + cause};
}

Result<std::string> read_file(const std::filesystem::path& path, std::size_t limit) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return failed_to("read", path);
  std::string content;
  std::array<char, 4096> block{};
  while (content.size() <= limit) {
    const auto count = ::read(file.get(), block.data(), block.size());
    if (count == 0) return content;
    if (count > 0) content.append(block.data(), static_cast<std::size_t>(count));
    if (count < 0 && errno != EINTR) return failed_to("read", path);
  }
  errno = EFBIG;
  return failed_to("read", path);
}

Result<> replace_file(const std::filesystem::path& path, std::string_view content, unsigned mode) {
  return replace(path, [&](const std::filesystem::path& draft) {
    const Descriptor file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    if (!file || ::fchmod(file.get(), mode) != 0) return false;  // whatever the umask
    while (!content.empty()) {
      const auto count = ::write(file.get(), content.data(), content.size());
      if (count < 0) return false;
      content.remove_prefix(static_cast<std::size_t>(count));
    }
    return true;
  });
}

Result<> replace_symlink(const std::filesystem::path& path, const std::filesystem::path& target) {
  std::error_code absent;
  if (std::filesystem::read_symlink(path, absent) == target) return {};
  return replace(path, [&](const std::filesystem::path& draft) {
    return ::symlink(target.c_str(), draft.c_str()) == 0;
  });
}

}  // namespace hush::os
