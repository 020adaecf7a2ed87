#include "sidecar/spare/spare.hpp"

#include <boost/asio/io_context.hpp>

#include "base/text.hpp"
#include "base/version.hpp"
#include "sidecar/sandbox/access.hpp"
#include "sidecar/spare/process.hpp"

namespace hush::spare {
namespace {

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
  holder_.sibling.worker_alive_until = [this] {
    const auto text = state::Dir(config_.state_dir).read(state::kWorkerPulse).value_or("");
    const Duration until(parse_integer<Duration::rep>(text).value_or(0));
    // A damaged file must not vouch for ever.
    const auto now = std::chrono::floor<Duration>(Clock::now().time_since_epoch());
    return until > now && until < now + 1min ? Instant(until) : Instant();
  };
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
    if (heard.has_settings) holder_.follow(heard.settings);
    standing_in_.clear("the agent is back");
  } else if (agent_seen_ && holder_.port.socket()) {
    standing_in_.report(fmt::format("the agent is {}; relaying Patroni's connections",
                                    agent.state() == Sibling::State::gone ? "gone" : "silent"));
  }
  agent.tell({.silence = silence_, .patroni_connected = relay.in_use(), .wants_lists = relay.wants_lists()});
}

Result<> run(const relay::RelayConfig& config) {
  prepare_process("hush-spare");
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

  net::spawn(executor,
             stop_on_signal([&] { return spare ? spare->leave() : net::yield(); }, [&] { loop.stop(); }));
  loop.poll();  // from here on a SIGTERM is handled
  log::info("patroni-hush {}: the spare for {}, with Landlock ABI {}", hush::version(),
            to_string(config.listen), sandbox::landlock_abi());
  loop.run();
  return {};
}

}  // namespace hush::spare
