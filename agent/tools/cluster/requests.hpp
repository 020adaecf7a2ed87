#pragma once

#include <functional>

#include "tools/cluster/session.hpp"

// Ways to make requests that all the tools need.
namespace hush::cluster {

// Null if there is no such object.
Task<boost::json::value> get_if_exists(Session& session, std::string path);

// A refusal spoils one answer, where a lost connection or login spoils them all and is thrown on.
template <class T>
Task<Result<T>> attempt(const Session& session, Task<T> task) {
  try {
    T value = co_await std::move(task);
    co_return value;
  } catch (const Failure& failure) {
    if (failure.kind == Failure::Kind::advice) co_return Error{failure.what()};
    if (!failure.refused() || failure.refused(401)) throw;
    co_return Error{session.explain(failure)};
  }
}

// Runs work(0) to work(count - 1), `width` at a time, and one more whenever none has ended for `patience`.
// After a Failure it starts no more, waits for the others, and throws it.
Task<> in_parallel(std::size_t count, std::size_t width, const std::function<Task<>(std::size_t)>& work,
                   std::optional<Duration> patience = std::nullopt);

}  // namespace hush::cluster
