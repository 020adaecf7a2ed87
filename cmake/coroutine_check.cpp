// Exits with 0 if each temporary in a co_await expression is built once and destroyed once, where it was
// built. GCC 12 copies the members of a braced aggregate and the captures of a lambda bit by bit there, and
// destroys both copies. It does so without a warning.
#include <coroutine>
#include <cstdlib>

namespace {

int alive = 0;

struct Tracked {
  Tracked() { ++alive; }
  Tracked(const Tracked& /*other*/) : Tracked() {}
  ~Tracked() {
    if (self != this || --alive < 0) std::_Exit(1);
  }

  const Tracked* self = this;
};

struct Aggregate {
  Tracked member;
};

struct Task {
  struct promise_type {
    Task get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::_Exit(1); }
  };
};

template <class T>
std::suspend_never take(T /*value*/) {
  return {};
}

Task run() {
  const Tracked named;
  co_await take(Aggregate{});
  co_await take(Aggregate{named});
  co_await take([named] { return named.self; });
}

}  // namespace

int main() {
  run();
  return alive == 0 ? 0 : 1;
}
