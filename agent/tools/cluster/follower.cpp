#include "tools/cluster/follower.hpp"

#include <algorithm>
#include <optional>

#include <boost/asio/this_coro.hpp>

#include "base/json.hpp"

namespace hush::cluster {
namespace {

// An API server that is starting refuses everybody for a moment, so one refusal proves nothing.
constexpr int kRefusalsInARow = 4;
constexpr Duration kPause = 1s;
// For catching up at the end.
constexpr Duration kTimeToReconnect = 4s;
constexpr Duration kTimeToList = 1min;
constexpr Duration kGlance = 50ms;

}  // namespace

// Shared with the task that watches, which may outlive the follower by one step.
struct Follower::State {
  Session& session;
  kube::Collection collection;
  Handlers handlers;
  std::optional<kube::Watch> watch;
  bool stopped = false;
  bool list_wanted = false;
  std::string last_failure;
  std::string interruption;
  Instant refused_at;
  int refusals = 0;
  std::string problem;

  Task<> list() {
    watch.reset();
    handlers.begin_list();
    const std::function<void(std::string_view)> each = [this](std::string_view item) {
      if (!stopped) handlers.update(parse_object(item));
    };
    std::string version = co_await kube::list(session.client(), collection, each);
    if (stopped) co_return;
    handlers.end_list();
    list_wanted = false;
    watch.emplace(session.client(), collection, std::move(version));
  }

  Task<> step() {
    if (!watch || list_wanted) co_return co_await list();
    const auto event = co_await watch->next();
    if (stopped) co_return;
    if (!event) {
      watch.reset();
      co_return;
    }
    boost::json::value object = parse_object(event->object);
    if (event->type == kube::Event::Type::deleted) {
      handlers.remove(JsonView(object).qualified_name());
    } else {
      handlers.update(std::move(object));
    }
  }

  // A watch on a quiet collection gives no sign that it works again, so a short list has to.
  Task<> wait_for_recovery() {
    const Duration pause = std::max(kPause, std::chrono::ceil<Duration>(session.next_watch() - Clock::now()));
    co_await net::sleep(pause);
    if (stopped) co_return;
    const std::string target =
        collection.path + "?limit=1&fieldSelector=" + net::percent_encode(collection.field_selector);
    co_await session.client().get(target);
    last_failure.clear();
  }

  void note(const Failure& failure) {
    interruption = last_failure = session.explain(failure);
    const unsigned status = status_of(failure);
    if (status == 401) session.forget_login();
    if (status < 400 || status == 410 || status == 429 || status >= 500) return;
    if (Clock::now() > refused_at + 10 * kPause) refusals = 0;
    refused_at = Clock::now();
    if (++refusals == kRefusalsInARow) problem = last_failure;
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
      if (state->last_failure.empty()) {
        co_await state->step();
      } else {
        co_await state->wait_for_recovery();
      }
    } catch (const Failure& failure) {
      if (failure.kind == Failure::Kind::advice) {
        state->problem = failure.what();
      } else if (!state->stopped) {
        state->note(failure);
      }
    }
  }
}

Task<std::string> Follower::catch_up(Instant since) {
  State& state = *state_;
  if (state.interruption.empty()) co_return state.problem;
  const auto waiting = [&](Duration limit) { return state.problem.empty() && Clock::now() < since + limit; };
  // A watch that resumes brings each write that was missed, where a list shows only their sum.
  while (reconnecting() && waiting(kTimeToReconnect)) co_await net::sleep(kGlance);
  if (waiting(kTimeToReconnect)) co_await net::sleep(kPause / 2);

  state.list_wanted = true;
  if (state.watch) state.watch->stop();
  while (state.list_wanted && waiting(reconnecting() ? kTimeToReconnect + 2 * kPause : kTimeToList))
    co_await net::sleep(kGlance);
  if (!state.problem.empty()) co_return state.problem;
  co_return state.list_wanted ? state.interruption : std::string();
}

const std::string& Follower::interruption() const {
  return state_->interruption;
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

}  // namespace hush::cluster
