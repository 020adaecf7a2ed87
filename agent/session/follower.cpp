#include "session/follower.hpp"

#include <algorithm>
#include <optional>

#include <boost/asio/this_coro.hpp>

#include "view/view.hpp"

namespace hush::session {
namespace {

// An API server that is starting refuses everybody for a moment, so one refusal proves nothing.
constexpr int kRefusalsInARow = 4;
constexpr Duration kPause = 1s;

}  // namespace

// Shared with the task that watches, which may outlive the follower by one step.
struct Follower::State {
  Session& session;
  kube::Collection collection;
  Handlers handlers;
  std::optional<kube::Watch> watch;
  bool stopped = false;
  std::optional<Instant> failed_at;
  std::string last_failure;
  int refusals = 0;
  std::string problem;

  Task<> list() {
    watch.reset();
    handlers.begin_list();
    const std::function<void(std::string_view)> each = [this](std::string_view item) {
      if (!stopped) handlers.update(view::parse(item));
    };
    std::string version = co_await kube::list(session.client(), collection, each);
    if (stopped) co_return;
    handlers.end_list();
    watch.emplace(session.client(), collection, std::move(version));
  }

  Task<> step() {
    if (!watch) co_return co_await list();
    const auto event = co_await watch->next();
    if (stopped) co_return;
    if (!event) {
      watch.reset();
      co_return;
    }
    boost::json::value object = view::parse(event->object);
    if (event->type == kube::Event::Type::deleted) {
      handlers.remove(view::View(object).qualified_name());
    } else {
      handlers.update(std::move(object));
    }
  }

  // On a quiet collection, a retry that works shows only in that it does not fail.
  bool failing() const { return failed_at && Clock::now() < *failed_at + 3 * kPause; }

  void note(const net::Failure& failure) {
    const unsigned status = status_of(failure);
    if (status == 401) session.forget_login();
    const bool refused = status == 401 || status == 403 || status == 404 || status == 405;
    if (!refused || !failing()) refusals = 0;
    last_failure = session.explain(failure);
    if (refused && ++refusals == kRefusalsInARow) problem = last_failure;
    failed_at = Clock::now();
  }
};

Follower::Follower(Session& session, kube::Collection collection, Handlers handlers)
    : state_(std::make_shared<State>(State{session, std::move(collection), std::move(handlers)})) {}

Follower::~Follower() {
  state_->stopped = true;
  if (state_->watch) state_->watch->stop();
}

Task<> Follower::list() {
  return state_->list();
}

Task<> Follower::watch() {
  const auto executor = co_await boost::asio::this_coro::executor;
  net::spawn(executor, keep_up(state_));
}

Task<> Follower::keep_up(std::shared_ptr<State> state) {
  while (!state->stopped && state->problem.empty()) {
    try {
      co_await state->step();
      state->failed_at.reset();
      continue;
    } catch (const net::Failure& failure) {
      if (!state->stopped) state->note(failure);
    } catch (const Problem& problem) {
      state->problem = problem.what();
    }
    co_await net::sleep(kPause);
  }
}

bool Follower::reconnecting() const {
  return state_->failing();
}

const std::string& Follower::last_failure() const {
  return state_->last_failure;
}

const std::string& Follower::problem() const {
  return state_->problem;
}

Task<> Interrupt::arm() {
  const auto executor = co_await boost::asio::this_coro::executor;
  net::spawn(executor, net::on_termination([state = state_] {
               state->raised = true;
               state->signal.notify();
             }));
}

Task<bool> Interrupt::sleep_until(Instant deadline) {
  if (!state_->raised) co_await state_->signal.wait(deadline);
  co_return !state_->raised;
}

}  // namespace hush::session
