#include "net/task.hpp"

#include <csignal>
#include <vector>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/this_coro.hpp>
#include <boost/asio/use_awaitable.hpp>

namespace hush::net {

namespace asio = boost::asio;

namespace {

const Instant kProgramStart = Clock::now();

// One handler type for all tasks, because each instance of co_spawn is slow to compile.
void start(const Executor& executor, Task<> task, std::function<void()> then) {
  asio::co_spawn(executor, std::move(task), [then = std::move(then)](const std::exception_ptr& error) {
    if (error) std::rethrow_exception(error);
    if (then) then();
  });
}

}  // namespace

void spawn(const Executor& executor, Task<> task) {
  start(executor, std::move(task), nullptr);
}

void run(Task<> task) {
  asio::io_context loop(1);
  start(loop.get_executor(), std::move(task), [&loop] { loop.stop(); });
  loop.run();
}

Task<> sleep(Duration duration) {
  asio::steady_timer timer(co_await asio::this_coro::executor, duration);
  co_await timer.async_wait(asio::use_awaitable);
}

Instant next_tick(Duration period) {
  const auto now = Clock::now();
  return now + period - (now - kProgramStart) % period;
}

Task<> tick(Duration period) {
  asio::steady_timer timer(co_await asio::this_coro::executor, next_tick(period));
  co_await timer.async_wait(asio::use_awaitable);
}

Task<> yield() {
  const auto executor = co_await asio::this_coro::executor;
  co_await asio::post(executor, asio::use_awaitable);
}

Task<> on_termination(std::function<void()> handler) {
  asio::signal_set signals(co_await asio::this_coro::executor, SIGINT, SIGTERM);
  for (;;) {
    co_await signals.async_wait(asio::use_awaitable);
    handler();
  }
}

// Shared with the waiting tasks, which can outlive the signal when a loop is torn down.
struct Signal::Waiters {
  std::vector<asio::steady_timer*> timers;
};

Signal::Signal() : waiters_(std::make_shared<Waiters>()) {}
Signal::~Signal() = default;

void Signal::notify() {
  for (auto* timer : waiters_->timers) timer->cancel();
}

Task<bool> Signal::wait(Instant deadline) {
  asio::steady_timer timer(co_await asio::this_coro::executor, deadline);
  const auto leave = [waiters = waiters_](asio::steady_timer* self) { std::erase(waiters->timers, self); };
  const std::unique_ptr<asio::steady_timer, decltype(leave)> membership(&timer, leave);
  waiters_->timers.push_back(&timer);

  boost::system::error_code cancelled;
  co_await timer.async_wait(asio::redirect_error(asio::use_awaitable, cancelled));
  co_return cancelled.failed();
}

Task<bool> Signal::wait_until(const std::function<bool()>& condition, Instant deadline) {
  while (!condition()) {
    if (Clock::now() >= deadline) co_return false;
    co_await wait(deadline);
  }
  co_return true;
}

}  // namespace hush::net
