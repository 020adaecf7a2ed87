#include "sidecar/spare/spare.hpp"

#include <boost/asio/io_context.hpp>

#include "base/version.hpp"
#include "sidecar/sandbox/access.hpp"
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
  state::Dir(config.state_dir).make_room_for(state::kSpareSocket);
  return net::Channel::listen(executor, meeting_place(config.state_dir));
}

}  // namespace

Spare::Spare(const Executor& executor, const relay::RelayConfig& config, net::Channel meeting)
    : config_(config), holder_(executor, config, machines::Handover::Role::spare, {}, [this] { review(); }) {
  review();
  holder_.relay.expect_reconnection();
  net::spawn(executor, meet_agents(std::move(meeting)));
}

Task<> Spare::meet_agents(net::Channel meeting) {
  for (;;) {
    auto channel = co_await meeting.accept();
    co_await holder_.sibling.talk(std::move(channel));
  }
}

void Spare::review() {
  auto& relay = holder_.relay;
  auto& agent = holder_.sibling;
  holder_.port.review();
  holder_.step({.marked_off = !holder_.port.socket() && recall(config_).off});
  if (agent.state() == Sibling::State::up) {
    const auto heard = agent.heard();
    agent_seen_ = true;
    silence_ = heard.silence;
    relay.longest_request = heard.longest_request;
    relay.follow_ttl(heard.ttl);
    relay.upstream_proved |= heard.upstream_proved;
    standing_in_.clear("the agent is back");
  } else if (agent_seen_ && holder_.port.socket()) {
    standing_in_.report(fmt::format("the agent is {}; relaying Patroni's connections",
                                    agent.state() == Sibling::State::gone ? "gone" : "silent"));
  }
  agent.tell({.silence = silence_, .patroni_connected = relay.in_use(), .wants_lists = relay.wants_lists()});
}

Result<> run(const relay::RelayConfig& config) {
  prepare_process();
  boost::asio::io_context loop(1);
  const Executor executor = loop.get_executor();
  std::optional<Spare> spare;
  // A spare that the agent cannot reach must not take the port from it.
  auto meeting = listen_for_agent(executor, config);
  sandbox::confine(sandbox::for_spare(config.state_dir));
  if (meeting) {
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
  log::info("patroni-hush {}: the spare for {}, with Landlock ABI {}", hush::version(),
            to_string(config.listen), sandbox::landlock_abi());
  loop.run();
  return {};
}

}  // namespace hush::spare
