#include <csignal>
#include <cstdlib>
#include <memory>

#include "cli/commands.hpp"
#include "net/http_client.hpp"

namespace hush::cli {
namespace {

struct WaitOptions {
  net::Address agent{"", 9547};
  Duration timeout = 10s;
};

Task<> wait_for_agent(WaitOptions options) {
  auto& host = options.agent.host;
  if (host.empty() || host == "0.0.0.0" || host == "::") host = "127.0.0.1";
  net::HttpClient client(net::dial_by({.server = options.agent, .connect_timeout = 1s}), "localhost");
  const net::Request request{.target = "/readyz"};
  std::string cause = "it was not asked";
  for (const auto deadline = Clock::now() + options.timeout; Clock::now() < deadline;) {
    try {
      const auto response = co_await client.fetch(request, 1s, 4096);
      if (response.ok()) co_return;
      cause = "it answered " + std::to_string(response.status);
    } catch (const Failure& failure) {
      cause = failure.what();
    }
    co_await net::sleep(50ms);
  }
  log::warn("the agent is not ready after {}: {}", hush::to_string(options.timeout), cause);
}

// The kubelet starts no Patroni after an init container that has failed.
int run(const WaitOptions& options, const std::vector<std::string>& errors) {
  // A container's first process gets only the signals that it handles.
  for (const int number : {SIGTERM, SIGINT, SIGHUP}) std::signal(number, [](int) { std::_Exit(0); });
  std::signal(SIGPIPE, SIG_IGN);
  for (const auto& error : errors) log::warn("ignoring {}", error);
  try {
    net::run(wait_for_agent(options));
  } catch (const std::exception& error) {
    log::warn("cannot wait for the agent: {}", error.what());
  }
  return 0;
}

}  // namespace

Command wait_command() {
  const auto options = std::make_shared<WaitOptions>();
  return {
      .name = "wait",
      .summary = "Wait until Patroni may start (the init container after the sidecars)",
      .footer = "Exit status: always 0, even if the agent never becomes ready.",
      .flags = {{"--metrics-listen", "ADDRESS", "where the agent serves /readyz",
                 into(options->agent, net::parse_listen_address), to_string(options->agent)},
                {"--timeout", "DURATION", "the longest wait", into(options->timeout, parse_duration),
                 hush::to_string(options->timeout)}},
      .run = [options] { return run(*options, {}); },
      .reads_environment = true,
      .run_with_errors = [options](const std::vector<std::string>& errors) { return run(*options, errors); },
  };
}

}  // namespace hush::cli
