#pragma once

#include "base/result.hpp"
#include "tools/cluster/session.hpp"

namespace hush::doctor {

// A refusal spoils one check, where a lost connection or login spoils them all.
template <class T>
Task<Result<T>> attempt(const cluster::Session& session, Task<T> task) {
  try {
    T value = co_await std::move(task);
    co_return value;
  } catch (const Failure& failure) {
    if (failure.kind == Failure::Kind::advice) co_return Error{failure.what()};
    if (!failure.refused() || failure.refused(401)) throw;
    co_return Error{session.explain(failure)};
  }
}

}  // namespace hush::doctor
