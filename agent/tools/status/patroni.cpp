#include "tools/status/patroni.hpp"

#include <algorithm>

#include <boost/asio/this_coro.hpp>
#include <fmt/core.h>

#include "net/address.hpp"

namespace hush::status {
namespace {

constexpr Duration kTimeToAnswer = 5s;
constexpr std::size_t kAtOnce = 12;

struct Survey {
  kube::Client client;
  std::vector<PodSummary> pods;
  std::size_t next = 0;
  std::size_t workers = 0;
  std::size_t silent = 0;
  Answers answers;
  net::Signal done;

  // A firewall that drops packets would make each pod of a fleet wait for its timeout.
  bool is_barred() const { return answers.empty() && silent >= 2 * kAtOnce; }
};

// Patroni guards only the requests that change something, so this one needs no login.
std::string proxy_path(const PodSummary& pod) {
  const auto url = net::parse_url(pod.api_url);
  return fmt::format("{}/{}:{}:{}/proxy/patroni", kube::path("v1", pod.name_space, "pods"),
                     url && url->tls ? "https" : "http", net::percent_encode(pod.name),
                     url ? url->address.port : 8008);
}

Task<> work_through(Survey& survey) {
  while (survey.next < survey.pods.size() && !survey.is_barred()) {
    const PodSummary& pod = survey.pods[survey.next++];
    const std::string path = proxy_path(pod);
    try {
      const std::string body = co_await survey.client.get(path);
      boost::json::value answer = parse_json(body);
      if (JsonView(answer)["state"].exists())
        survey.answers[pod.name_space + "/" + pod.name] = std::move(answer);
    } catch (const Failure&) {
      ++survey.silent;
    }
  }
  --survey.workers;
  survey.done.notify();
}

}  // namespace

Task<Answers> ask_patronis(cluster::Session& session, std::vector<PodSummary> pods) {
  std::erase_if(pods, [](const PodSummary& pod) { return !pod.patroni_down.empty() || pod.node.empty(); });
  Survey survey{session.impatient_client(kTimeToAnswer), std::move(pods)};
  const auto executor = co_await boost::asio::this_coro::executor;
  const std::size_t workers = survey.workers = std::min(kAtOnce, survey.pods.size());
  for (std::size_t i = 0; i < workers; ++i) net::spawn(executor, work_through(survey));
  while (survey.workers > 0) co_await survey.done.wait();
  co_return std::move(survey.answers);
}

void find_sender(PodSummary& standby, const std::vector<JsonView>& answers) {
  if (standby.replication != kReplicationUnknown || standby.leads() || standby.may_use_archive) return;
  const auto sends = [&](JsonView answer) {
    return answer["replication"].find("application_name", standby.name)["state"].text() == kStreaming;
  };
  const auto leads = [](JsonView answer) {
    return answer["state"].text() == "running" && answer["role"].text() != "replica";
  };
  if (std::ranges::any_of(answers, sends)) {
    standby.replication = kStreaming;
  } else if (std::ranges::any_of(answers, leads)) {
    standby.replication = kNotStreaming;
  }
}

}  // namespace hush::status
