#include "tools/cluster/follower.hpp"

#include <algorithm>

#include <boost/asio/this_coro.hpp>

namespace hush::cluster {
namespace {

// An API server that is starting refuses everybody for a moment, so one refusal proves nothing.
constexpr int kRefusalsInARow = 4;
constexpr Duration kPause = 1s;
// How long catch_up() waits for the watch to reconnect, and then for its list.
constexpr Duration kTimeToReconnect = 4s;
constexpr Duration kTimeToList = 1min;
constexpr Duration kGlance = 50ms;

}  // namespace

// Shared with the task that watches, which may outlive the follower by one step.
struct Follower::State {
  Session& session;
  kube::Informer informer;
  bool stopped = false;
  std::string last_failure;
  std::string interruption;
  Instant refused_at;
  int refusals = 0;
  std::string problem;

  // A watch on a quiet collection gives no sign that it works again, so a short list has to.
  Task<> wait_for_recovery() {
    const Duration pause = std::max(kPause, std::chrono::ceil<Duration>(session.next_watch() - Clock::now()));
    co_await net::sleep(pause);
    if (stopped) co_return;
    const kube::Collection& collection = informer.collection();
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

Follower::Follower(Session& session, kube::Collection collection, kube::Informer::Handlers handlers)
    : state_(std::make_shared<State>(
          State{session, {session.client(), std::move(collection), std::move(handlers)}})) {}

Follower::~Follower() {
  state_->stopped = true;
  state_->informer.stop();
}

Task<> Follower::list() {
  return state_->informer.step();
}

Task<> Follower::watch() {
  const auto executor = co_await boost::asio::this_coro::executor;
  net::spawn(executor, keep_up(state_));
}

Task<> Follower::keep_up(std::shared_ptr<State> state) {
  while (!state->stopped && state->problem.empty()) {
    try {
      if (state->last_failure.empty()) {
        co_await state->informer.step();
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

  state.informer.relist();
  while (state.informer.list_due() && waiting(reconnecting() ? kTimeToReconnect + 2 * kPause : kTimeToList))
    co_await net::sleep(kGlance);
  if (!state.problem.empty()) co_return state.problem;
  co_return state.informer.list_due() ? state.interruption : std::string();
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
