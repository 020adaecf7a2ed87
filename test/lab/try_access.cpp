// Usage: try-access free|supervisor|worker|spare STATE_DIR read:FILE|signal:PID|run:PROGRAM...
// Confines itself as that process of the product does, and prints each attempt that then succeeds.

#include <csignal>
#include <iostream>
#include <span>
#include <string>

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sidecar/sandbox/access.hpp"

namespace {

bool attempt(const std::string& verb, const std::string& target) {
  if (verb == "read") return ::open(target.c_str(), O_RDONLY | O_CLOEXEC) >= 0;
  if (verb == "signal") return ::kill(std::stoi(target), 0) == 0;
  ::execl(target.c_str(), target.c_str(), nullptr);
  return false;
}

}  // namespace

int main(int count, char** words) {
  namespace sandbox = hush::sandbox;
  const std::span arguments(words, static_cast<std::size_t>(count));
  const std::string process = arguments[1];
  const auto worker = sandbox::for_worker(arguments[2], {});
  if (process == "spare") sandbox::confine(sandbox::for_spare(arguments[2]));
  if (process == "supervisor" || process == "worker") sandbox::confine(sandbox::for_supervisor(worker, {}));
  if (process == "worker") sandbox::confine(worker);

  for (const std::string each : arguments.subspan(3)) {
    const auto colon = each.find(':');
    const pid_t child = ::fork();
    if (child == 0) ::_exit(attempt(each.substr(0, colon), each.substr(colon + 1)) ? 0 : 1);
    int status = 1;
    ::waitpid(child, &status, 0);
    if (status == 0) std::cout << each << '\n';
  }
}
