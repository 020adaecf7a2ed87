#include "sidecar/supervisor/in_child.hpp"

#include <array>

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.hpp"

namespace hush::supervisor {

Result<std::string> in_child(const std::function<Result<std::string>()>& work) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_NONBLOCK) != 0) return work();
  const os::Descriptor reader(ends[0]);
  const os::Descriptor writer(ends[1]);
  const pid_t child = ::fork();
  if (child == 0) {
    const auto text = work();
    ::_exit(text && ::write(writer.get(), text->data(), text->size()) == std::ssize(*text) ? 0 : 1);
  }
  int status = -1;
  if (child < 0 || TEMP_FAILURE_RETRY(::waitpid(child, &status, 0)) != child || status != 0) return work();
  int size = 0;
  ::ioctl(reader.get(), FIONREAD, &size);
  std::string text(static_cast<std::size_t>(size), '\0');
  return ::read(reader.get(), text.data(), text.size()) == size ? text : work();
}

}  // namespace hush::supervisor
