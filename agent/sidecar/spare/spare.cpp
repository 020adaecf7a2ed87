#include "sidecar/spare/spare.hpp"

#include <boost/asio/io_context.hpp>

#include "base/version.hpp"
#include "sidecar/spare/thaw.hpp"

namespace hush::spare {
namespace {

Task<> leave_and_stop(Spare& spare, boost::asio::io_context& loop) {
  co_await spare.leave();
  loop.stop();
}

Result<net::Channel> listen_for_agent(const Executor& executor, const relay::RelayConfig& config) {
  if (config.state_dir.empty() || !config.upstream)
    return Error{"the spare needs --state-dir and --upstream"};
  std::error_code shows_below;
  std::filesystem::create_directories(config.state_dir, shows_below);
  return net::Channel::listen(executor, meeting_place(config.state_dir));
}

}  // namespace

Spare::Spare(const Executor& executor, const relay::RelayConfig& config, net::Channel meeting)
    : config_(config),
      relay_(executor, config),
      port_(config, relay_),
      agent_(executor, port_, relay_, [this] { review(); }) {
  review();
  relay_.expect_reconnection();
  net::spawn(executor, meet_agents(std::move(meeting)));
}

Task<> Spare::meet_agents(net::Channel meeting) {
  for (;;) {
    auto channel = co_await meeting.accept();
    co_await agent_.talk(std::move(channel));
  }
}

void Spare::review() {
  const auto agent = agent_.heard();
  const bool agent_up = agent_.state() == Partner::State::up;
  port_.review();
  if (agent_up) {
    agent_seen_ = true;
    silence_ = agent.silence;
    relay_.longest_request = agent.longest_request;
    relay_.follow_ttl(agent.ttl);
    relay_.upstream_proved |= agent.upstream_proved;
    standing_in_.clear("the agent is back");
  } else {
    // It fails while the agent has the port, which it then passes.
    if (!port_.socket() && !port_.switched_off()) std::ignore = port_.open();
    if (agent_seen_ && port_.socket()) {
      standing_in_.report(fmt::format("the agent is {}; relaying Patroni's connections",
                                      agent_.state() == Partner::State::gone ? "gone" : "silent"));
    }
  }
  relay_.set_accepting(!agent.has_port);
  relay_.hand_over(agent.hand_over, agent.listed_until);
  agent_.tell(
      {.silence = silence_, .patroni_connected = relay_.in_use(), .wants_lists = relay_.wants_lists()});
}

Task<> Spare::leave() {
  return agent_.leave(config_.shutdown_timeout, [this] { return !relay_.in_use(); });
}

Result<> run(const relay::RelayConfig& config) {
  prepare_process();
  boost::asio::io_context loop(1);
  const Executor executor = loop.get_executor();
  std::optional<Spare> spare;
  // A spare that the agent cannot reach must not take the port from it.
  if (auto meeting = listen_for_agent(executor, config)) {
    spare.emplace(executor, config, *std::move(meeting));
    net::spawn(executor, thaw_when_stopped([&] { return spare->longest_silence(); }));
  } else if (config.fail_open) {
    log::error("{}; doing nothing", meeting.error().message);
  } else {
    return meeting.error();
  }

  bool stopping = false;
  net::spawn(executor, net::on_termination([&] {
               if (!spare || std::exchange(stopping, true)) return loop.stop();  // a second signal means now
               net::spawn(executor, leave_and_stop(*spare, loop));
             }));
  loop.poll();  // from here on a SIGTERM is handled
  log::info("patroni-hush {}: the spare for {}", hush::version(), to_string(config.listen));
  loop.run();
  return {};
}

}  // namespace hush::spare
