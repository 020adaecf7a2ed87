#pragma once

#include "core/result.hpp"
#include "session/session.hpp"

namespace hush::doctor {

// A refusal spoils one check, where a lost connection or login spoils them all.
template <class T>
Task<Result<T>> attempt(const session::Session& session, Task<T> task) {
  try {
    T value = co_await std::move(task);
    co_return value;
  } catch (const kube::ApiError& error) {
    if (error.status == 401) throw;
    co_return Error{session.explain(error)};
  } catch (const session::Problem& problem) {
    co_return Error{problem.what()};
  }
}

}  // namespace hush::doctor
