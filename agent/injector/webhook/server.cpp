#include "injector/webhook/server.hpp"

#include <boost/asio/this_coro.hpp>
#include <prometheus/counter.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "injector/webhook/review.hpp"
#include "net/http_server.hpp"

namespace hush::webhook {
namespace {

constexpr Duration kRefreshInterval = 3s;
constexpr std::size_t kConnectionLimit = 256;
// The API server takes objects of up to 3 MiB, and a review wraps one.
constexpr std::size_t kBodyLimit = 4 << 20;

kube::Client connect_to_api(const Options& options) {
  const std::filesystem::path account = options.service_account_dir;
  const auto tls = or_fail(net::TlsContext::client({.ca = or_fail(os::read_file(account / "ca.crt"))}));
  const net::Route route{.server = options.api, .tls = tls};
  // Read each time, because the kubelet rotates it.
  const auto credentials = [account] {
    return "Bearer " + std::string(trim(or_fail(os::read_file(account / "token"))));
  };
  return {net::HttpClient(net::dial_by(route), net::to_string(options.api)), credentials, "", 10s};
}

class Webhook {
 public:
  Webhook(Options options, inject::Config config) : options_(std::move(options)), config_(std::move(config)) {
    if (options_.calls_api()) {
      kube::Client& api = api_.emplace(connect_to_api(options_));
      if (options_.tls_dir.empty()) shared_.emplace(api, options_.shared);
      if (options_.read_limit_ranges) {
        for (const std::string_view where : split(options_.limit_range_namespaces, ','))
          limit_ranges_.try_emplace(std::string(where), api,
                                    kube::Collection{kube::path("v1", where, "limitranges")});
      }
      if (!options_.grants.role.empty()) grants_.emplace(api, options_.grants);
    }
    // A counter that is born at 1 shows no increase.
    for (const std::string_view reason : inject::kSkipLabels) skipped_.Add({{"reason", std::string(reason)}});
    for (const inject::Preset& preset : *config_.presets) {
      if (preset.refuse.empty()) injected_.Add({{"preset", preset.name}});
    }
  }

  net::TlsContext tls() const { return *certificate_.context(); }

  net::Response admit(const net::Request& request) {
    const std::string_view path = net::path_of(request.target);
    if (path != "/inject" && path != "/repair" && path != "/status")
      return net::respond_text(404, "not found\n");
    if (request.method != "POST") return net::respond_text(405, "POST an AdmissionReview\n");
    const auto limit_ranges = [this](std::string_view name_space) {
      const auto cache = limit_ranges_.find(limit_ranges_.contains("") ? "" : name_space);
      const bool known = cache != limit_ranges_.end() && cache->second.has_listed();
      return known ? std::optional(cache->second.in_namespace(name_space)) : std::nullopt;
    };
    auto done = path == "/repair"   ? review_repair(request.body)
                : path == "/status" ? review_status(request.body)
                                    : review(request.body, config_, limit_ranges);
    if (!done) return net::respond_text(400, done.error().message + '\n');
    if (!done->repeated) record(*done);
    return net::respond(200, "application/json", std::move(done->reply));
  }

  net::Health health() const {
    return {.metrics = [this] { return prometheus::TextSerializer().Serialize(registry_.Collect()); },
            .why_not_ready = [this] { return ready_ ? "" : "no certificate yet"; }};
  }

  void follow_cluster(const Executor& executor) {
    for (auto& [where, cache] : limit_ranges_) net::spawn(executor, cache.follow());
    if (grants_) net::spawn(executor, grants_->keep());
  }

  // Once ready, always ready: after a failure the last good certificate still serves.
  Task<> keep_certificate(net::Listener& admissions) {
    log::Trouble trouble;
    for (;;) {
      try {
        if (shared_) {
          co_await shared_->refresh(certificate_);
        } else {
          or_fail(load_from_folder(options_.tls_dir, certificate_));
        }
        trouble.clear("the certificate is in order again");
        if (!std::exchange(ready_, true)) admissions.set_accepting(true);
      } catch (const std::runtime_error& error) {
        trouble.report(std::string("cannot refresh the certificate: ") + error.what());
      }
      co_await net::sleep(kRefreshInterval);
    }
  }

 private:
  void record(const Review& review) {
    if (review.skipped) {
      skipped_.Add({{"reason", std::string(review.skipped->label())}}).Increment();
      const bool expected = review.skipped->reason == inject::SkipReason::no_patroni;
      log::write(expected ? log::Level::debug : log::Level::warn,
                 "skipped " + review.pod + ": " + review.skipped->text());
    } else if (!review.preset.empty()) {
      injected_.Add({{"preset", review.preset}}).Increment();
      log::info("injected {} with the preset {}", review.pod, review.preset);
    } else if (review.kept_ready) {
      kept_ready_.Increment();
    }
  }

  prometheus::Family<prometheus::Counter>& counter(const std::string& name, const std::string& help) {
    return prometheus::BuildCounter().Name("patroni_hush_webhook_" + name).Help(help).Register(registry_);
  }

  Options options_;
  inject::Config config_;
  Certificate certificate_;
  std::optional<kube::Client> api_;
  std::optional<SharedCertificate> shared_;
  std::map<std::string, Cache, std::less<>> limit_ranges_;  // by namespace, or "" for all
  std::optional<Grants> grants_;
  bool ready_ = false;
  prometheus::Registry registry_;
  prometheus::Family<prometheus::Counter>& injected_ =
      counter("injected_total", "Pods that were given the agent.");
  prometheus::Family<prometheus::Counter>& skipped_ =
      counter("skipped_total", "Pods that opted in, but were admitted without the agent.");
  prometheus::Counter& kept_ready_ =
      counter("kept_ready_total", "Updates of a pod's status in which a sidecar of ours was not counted.")
          .Add({});
};

}  // namespace

Task<> serve(Options options, inject::Config config) {
  const Executor executor = co_await boost::asio::this_coro::executor;
  Webhook webhook(options, std::move(config));

  const net::ServerOptions https{.tls = [&] { return webhook.tls(); }, .body_limit = kBodyLimit};
  net::Listener admissions(
      executor, or_fail(net::listen_on(options.listen)), kConnectionLimit,
      net::serve_http(https, [&](const net::Request& request) { return webhook.admit(request); }));
  net::Listener probes(executor, or_fail(net::listen_on(options.metrics_listen)), kConnectionLimit,
                       net::serve_health(webhook.health()));
  probes.set_accepting(true);
  webhook.follow_cluster(executor);
  net::spawn(executor, webhook.keep_certificate(admissions));

  net::Signal stop;
  net::spawn(executor, net::on_termination([&] { stop.notify(); }));
  log::info("listening on {}", net::to_string(options.listen));
  co_await stop.wait();

  // The Service still sends requests here for a moment, and a pod that meets a closed port gets no agent.
  log::info("stopping in {}", hush::to_string(options.shutdown_delay));
  co_await stop.wait(Clock::now() + options.shutdown_delay);
}

}  // namespace hush::webhook
