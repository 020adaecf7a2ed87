#pragma once

#include <exception>
#include <memory>
#include <optional>

#include <boost/asio/this_coro.hpp>

#include "tools/cluster/follower.hpp"

namespace hush::rollout {

template <class T>
struct Awaited {
  std::optional<T> result;
  std::exception_ptr error;
  net::Signal ended;
};

template <class T>
Task<> run_into(Task<T> task, std::shared_ptr<Awaited<T>> awaited) {
  try {
    awaited->result = co_await std::move(task);
  } catch (const Failure&) {
    awaited->error = std::current_exception();
  }
  awaited->ended.notify();
}

// The task's result, or nothing if Ctrl-C comes first. The task then runs on unobserved, so it must change
// nothing in the cluster, and own its arguments.
template <class T>
Task<std::optional<T>> unless_interrupted(Task<T> task, cluster::Interrupt& interrupt) {
  const auto awaited = std::make_shared<Awaited<T>>();
  net::spawn(co_await boost::asio::this_coro::executor, run_into(std::move(task), awaited));
  while (!awaited->result && !awaited->error) {
    const bool notified = co_await awaited->ended.wait(Clock::now() + 200ms);
    const bool going = notified || co_await interrupt.sleep_until(Clock::now());
    if (!going) break;
  }
  if (awaited->error) std::rethrow_exception(awaited->error);
  co_return std::move(awaited->result);
}

}  // namespace hush::rollout
