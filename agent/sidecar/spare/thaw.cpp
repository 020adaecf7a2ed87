#include "sidecar/spare/thaw.hpp"

#include <csignal>
#include <ctime>

#include "base/files.hpp"
#include "base/log.hpp"

namespace hush::spare {

Task<> thaw_when_stopped(std::function<Duration()> longest_silence) {
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGCONT;
  timer_t timer{};
  if (::timer_create(CLOCK_MONOTONIC, &event, &timer) != 0) {
    log::warn("{}", os::errno_error("a SIGSTOP would last, for want of a timer").message);
    co_return;
  }
  // Put off again and again, so that it fires only when this loop has not run.
  for (;;) {
    const auto silence = longest_silence();
    const itimerspec once{.it_value = {.tv_sec = silence / 1s, .tv_nsec = silence % 1s / 1ns}};
    ::timer_settime(timer, 0, &once, nullptr);
    co_await net::tick(silence / 3);
  }
}

}  // namespace hush::spare
