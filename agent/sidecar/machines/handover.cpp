#include "sidecar/machines/handover.hpp"

#include <algorithm>
#include <utility>

namespace hush::machines {
namespace {

using State = Handover::State;

// A new worker knows the mode in Patroni's configuration only once Patroni has answered it. Coming back from
// off can wait for a Patroni that is slow to.
constexpr Duration kModeSettlesIn = 3s;
constexpr Duration kLongestWaitForMode = 30s;

// Patroni's two watches each try again at once, and then at least once a second. A script that calls the API
// server with the wrong CA usually tries once.
constexpr std::size_t kRejectionsToBeSure = 3;
constexpr Duration kRejectionsCountFor = 5s;
// A Patroni that trusts the gate is back by then. One that does not has a retry_timeout of 3 s or more.
constexpr Duration kTimeToConnect = 1s;
constexpr Duration kGoneAfter = 2s;

bool relayed(const Handover::Facts& facts) {
  return facts.relay_in_use || (facts.sibling && facts.sibling->patroni_connected);
}

bool lists_work(const Turn& turn, const Handover::Facts& facts) {
  return turn.now < facts.worker.listed_until;
}

// Returns true if only a check of the lists may still keep the port from being closed.
bool ready_to_switch_off(Turn& turn, const Handover::Facts& facts) {
  if (facts.worker.mode != Mode::off || !facts.has_fallback) return false;
  const bool connected = facts.worker.patroni_connected || relayed(facts);
  return !connected || turn.reached(facts.worker.mode_known_since + kModeSettlesIn);
}

}  // namespace

Handover::Handover(Role role, Memory memory)
    : role_(role),
      state_(memory.off         ? State::off_unconfirmed
             : memory.untrusted ? State::aside
                                : State::relaying),
      untrusted_(memory.untrusted),
      relayed_while_untrusted_(memory.untrusted) {}

bool Handover::worker_must_retire(const Facts& facts) const {
  if (!facts.worker_port) return false;
  return *facts.worker_port != (worker_gets_port(facts) ? facts.port : 0) ||
         facts.worker.health != Health::well;
}

void Handover::observe(Turn& turn, const Facts& facts) {
  const auto& worker = facts.worker;
  // A new worker counts from zero.
  for (auto count = std::exchange(rejections_seen_, worker.rejections); count < worker.rejections; ++count) {
    rejections_.push_back(turn.now);
    if (rejections_.size() > kRejectionsToBeSure) rejections_.pop_front();
  }
  if (worker.patroni_connected) {
    rejections_.clear();
    if (state_ != State::aside && std::exchange(untrusted_, false))
      turn.ask(act::Log{log::Level::info, "Patroni trusts the gate's certificate"});
  }
  // The mode relay lets a first Patroni start at the gate. With bypass_api_service it could never come back
  // otherwise.
  const bool patroni_started = worker.patroni_reported && (worker.patroni_connected || relayed(facts));
  if (worker.mode && worker.mode != Mode::off)
    relay_mode_ = worker.mode == Mode::relay && (relay_mode_ || patroni_started);
  gate_idle_since_ = since(worker.serving && !worker.patroni_connected, gate_idle_since_, turn.now);
  relay_idle_since_ = since(state_ == State::aside && !relayed(facts), relay_idle_since_, turn.now);
  relayed_while_untrusted_ = untrusted_ && (relayed_while_untrusted_ || relayed(facts));
}

bool Handover::patroni_rejects_gate(Turn& turn) const {
  return rejections_.size() == kRejectionsToBeSure && turn.now - rejections_.front() < kRejectionsCountFor &&
         gate_idle_since_ && turn.reached(*gate_idle_since_ + kTimeToConnect);
}

State Handover::next_for_supervisor(Turn& turn, const Facts& facts) const {
  const auto& worker = facts.worker;
  if (!is_off() && ready_to_switch_off(turn, facts) && lists_work(turn, facts)) return State::off;
  const bool serves = worker.serving && !worker_must_retire(facts);
  const auto back_on = untrusted_ ? State::aside : State::relaying;

  switch (state_) {
    case State::off:
      return !worker.mode ? State::off_unconfirmed : worker.mode != Mode::off ? back_on : state_;
    case State::off_unconfirmed:
      if (worker.mode == Mode::off) return State::off;
      return worker.mode && turn.reached(worker.mode_known_since + kLongestWaitForMode) ? back_on : state_;
    case State::aside:
      // The gate gets another try only when no Patroni runs, because the next one may have a new
      // configuration.
      return worker.patroni_stopped && relay_idle_since_ && turn.reached(*relay_idle_since_ + kGoneAfter)
                 ? State::relaying
                 : state_;
    case State::relaying:
      return serves ? State::handing_over : state_;
    case State::handing_over:
    case State::serving:
      if (patroni_rejects_gate(turn)) return State::aside;
      return !serves ? State::relaying : relayed(facts) ? State::handing_over : State::serving;
    case State::standing_by:
      break;
  }
  return state_;
}

void Handover::enter(Turn& turn, State next) {
  const bool was_off = is_off();
  const auto last = std::exchange(state_, next);
  if (is_off() && !was_off) {
    turn.ask(
        act::Log{log::Level::info,
                 "the mode is off: closing the port, so that Patroni goes to the API server's real address"});
  } else if (was_off && !is_off()) {
    turn.ask(act::Log{log::Level::info,
                      "listening again; Patroni keeps its direct connections until it is restarted"});
  } else if (next == State::aside) {
    untrusted_ = true;
    turn.ask(
        act::Log{log::Level::warn,
                 "Patroni rejects the gate's certificate, so its connections are relayed unopened and the "
                 "cluster is not hushed; look for kubernetes.cacert in its configuration"});
  } else if (last == State::aside) {
    // Patroni would have tried again, through the relay. So it was somebody else who rejected the gate.
    untrusted_ = relayed_while_untrusted_;
    turn.ask(act::Log{log::Level::info, "no Patroni is running; the next one is offered the gate again"});
  }
  if (next == State::aside || last == State::aside) {
    rejections_.clear();
    relay_idle_since_.reset();
  }
}

Handover::Orders Handover::step_supervisor(Turn& turn, const Facts& facts) {
  observe(turn, facts);
  for (State next{}; (next = next_for_supervisor(turn, facts)) != state_;) enter(turn, next);

  const auto& worker = facts.worker;
  const auto spare = facts.sibling.value_or(SiblingHeartbeat());
  const bool listed = lists_work(turn, facts);
  const bool retiring = worker_must_retire(facts);
  const bool worker_may_end = !worker.patroni_connected || listed;
  // Such a worker cannot try lists. It is kept until Patroni has needed a new connection.
  const bool worker_is_spent = worker.health == Health::out_of_descriptors && relayed(facts);
  const bool worker_accepts = state_ == State::handing_over || state_ == State::serving;

  Orders orders{.port = is_off() ? Orders::Port::close : Orders::Port::open,
                .accept = !worker_accepts,
                .hand_over = (worker_accepts && !facts.stopping) || is_off(),
                .listed_until = worker.listed_until,
                // Only a worker that has read its pod can try lists.
                .may_leave = worker_may_end && (!facts.relay_in_use || !worker.mode || listed),
                .worker_gets_port = worker_gets_port(facts),
                .retire_worker = retiring,
                .replace_worker = retiring && (worker_may_end || worker_is_spent),
                .untrusted = untrusted_ || !facts.ca_installed};
  const bool mode_waits = !is_off() && ready_to_switch_off(turn, facts);
  const bool ending_waits = (retiring && !worker_may_end) || (spare.covers && !orders.may_leave);
  const bool cutting_waits = orders.hand_over && (facts.relay_wants_lists || spare.wants_lists);
  orders.wants_lists = !listed && (mode_waits || ending_waits || cutting_waits);
  return orders;
}

// The spare follows the agent, and so remembers nothing.
Handover::Orders Handover::step_spare(const Facts& facts) {
  const auto agent = facts.sibling.value_or(SiblingHeartbeat());
  state_ = facts.marked_off && facts.port == 0     ? State::off
           : !agent.has_port                       ? State::relaying
           : agent.hand_over && facts.relay_in_use ? State::handing_over
                                                   : State::standing_by;
  // While the agent is up, it is the agent that opens the port and passes it on.
  return {.port = state_ == State::relaying && !facts.sibling ? Orders::Port::open : Orders::Port::leave,
          .accept = !agent.has_port,
          .hand_over = agent.hand_over,
          .listed_until = agent.listed_until,
          .may_leave = !facts.relay_in_use};
}

Handover::Orders Handover::step(Turn& turn, const Facts& facts) {
  return role_ == Role::supervisor ? step_supervisor(turn, facts) : step_spare(facts);
}

}  // namespace hush::machines
