#include "sidecar/spare/process.hpp"

#include <csignal>
#include <ctime>

#include <boost/asio/this_coro.hpp>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/files.hpp"
#include "base/log.hpp"

namespace hush::spare {
namespace {

Task<> leave_and_stop(std::function<Task<>()> leave, std::function<void()> stop) {
  if (leave) co_await leave();
  stop();
}

}  // namespace

Task<> stop_on_signal(std::function<Task<>()> leave, std::function<void()> stop) {
  const auto executor = co_await boost::asio::this_coro::executor;
  co_await net::on_termination(
      [&] { net::spawn(executor, leave_and_stop(std::exchange(leave, nullptr), stop)); });
}

void prepare_process(const char* name) {
  ::prctl(PR_SET_NAME, name);
  // `pkill -f` goes by the command line, which still names Patroni.
  for (const int number : {SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGPIPE, SIGTSTP})
    std::signal(number, SIG_IGN);
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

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
