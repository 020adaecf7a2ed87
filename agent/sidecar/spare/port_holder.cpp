#include "sidecar/spare/port_holder.hpp"

namespace hush::spare {

PortHolder::PortHolder(const Executor& executor, const relay::RelayConfig& config, Handover::Role role,
                       Handover::Memory memory, std::function<void()> review)
    : relay(executor, config),
      port(config, relay),
      sibling(executor, port, relay, std::move(review)),
      handover(role, memory),
      config_(config),
      settings_(config.first_settings()) {}

void PortHolder::follow(const settings::ProcessSettings& settings) {
  if (std::exchange(settings_, settings) != settings) log::configure(settings.log_level, settings.log_format);
}

const PortHolder::Handover::Orders& PortHolder::step(Handover::Facts facts) {
  port.review();
  facts.relay_in_use = relay.in_use();
  facts.relay_wants_lists = relay.wants_lists();
  if (sibling.state() == Sibling::State::up) facts.sibling = sibling.heard();
  facts.stopping = sibling.stopping();

  machines::Turn turn{Clock::now()};
  do {
    facts.port = port.identity();
    orders_ = handover.step(turn, facts);
    if (orders_.port == Handover::Orders::Port::close) port.close();
    // Opening fails while the other container has the port, which it then passes. With nowhere to relay to,
    // a closed port makes Patroni fall back to the API server's real address.
    if (orders_.port == Handover::Orders::Port::open && config_.upstream) std::ignore = port.open();
  } while (facts.port != port.identity());

  for (const auto& action : turn.actions) {
    const auto& line = std::get<machines::act::Log>(action);
    log::write(line.level, line.message);
  }
  relay.set_accepting(orders_.accept);
  relay.hand_over(orders_.hand_over, orders_.listed_until);
  return orders_;
}

Task<> PortHolder::leave() {
  return sibling.leave(settings_.shutdown_timeout, [this] { return orders_.may_leave; });
}

machines::Handover::Memory recall(const relay::RelayConfig& config) {
  const state::Dir state(config.state_dir);
  return {.off = config.fallback && state.marked(state::kOff), .untrusted = state.marked(state::kUntrusted)};
}

}  // namespace hush::spare
