#include "tools/cluster/session.hpp"

#include <algorithm>

#include <boost/json/serialize.hpp>
#include <fmt/core.h>

#include "base/base64.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "net/connect.hpp"
#include "tools/cluster/tunnel.hpp"

namespace hush::cluster {
namespace {

namespace json = boost::json;

// A credential must still be good when the request arrives.
constexpr auto kExpiryMargin = 10s;

constexpr Duration kConnectTimeout = 10s;
// As in kubectl.
constexpr int kMostRetries = 10;

// A write to a pod or to Patroni's keys rests on checks that a pause would make stale, so its caller has to
// look again. And to an eviction, a 429 is a PodDisruptionBudget's answer.
bool may_be_delayed(const net::Request& request) {
  const std::string& target = request.target;
  return request.method == "GET" || target.ends_with("?dryRun=All") ||
         target.starts_with("/apis/authorization.k8s.io/") ||
         target.starts_with("/apis/coordination.k8s.io/");
}

json::value parse_reply(std::string_view text) {
  json::value reply = parse_json(text);
  if (!reply.is_object()) throw net::bad_message(502, "it is not a JSON object");
  return reply;
}

template <class T>
T or_problem(Result<T> result) {
  if (!result) throw advice(result.error().message);
  return std::move(*result);
}

Task<> run_session(const Scope& scope, const std::function<Task<int>(Session&)>& work, int& exit_code) {
  Session session(scope, kubeconfig::process_environment());
  try {
    exit_code = co_await work(session);
  } catch (const Failure& failure) {
    throw advice(session.explain(failure));
  }
}

}  // namespace

Session::Session(Scope scope, kubeconfig::Environment environment)
    : scope_(std::move(scope)),
      environment_(std::move(environment)),
      access_(or_problem(kubeconfig::find_access(scope_.choice, environment_))),
      client_(make_client(scope_.request_timeout)) {
  client_.set_extras({access_.impersonation, std::bind_front(&Session::retry, this)});
  // Now, so that a login prompt neither meets a progress line nor eats into a timeout.
  log_in();
}

kube::Client Session::make_client(Duration timeout) {
  return {net::HttpClient([this] { return dial(); }, net::to_string(access_.server.address)),
          [this] { return authorization(); }, access_.server.path, timeout};
}

kube::Client Session::impatient_client(Duration timeout) {
  kube::Client client = make_client(timeout);
  client.set_extras({.headers = access_.impersonation});
  return client;
}

std::string Session::name_space() const {
  if (scope_.all_namespaces) return "";
  return scope_.name_space.empty() ? access_.default_namespace : scope_.name_space;
}

kube::Collection Session::pods() const {
  return {kube::path("v1", name_space(), "pods"), scope_.selector, scope_.field_selector};
}

std::string Session::where() const {
  return scope_.all_namespaces ? "in any namespace" : "in namespace " + name_space();
}

void Session::log_in() {
  if (!access_.plugin) return;
  if (credential_ &&
      (!credential_->expiry || std::chrono::system_clock::now() + kExpiryMargin < *credential_->expiry)) {
    return;
  }
  credential_ = or_problem(kubeconfig::run_plugin(*access_.plugin, environment_));
  access_.token = credential_->token;
  access_.trust.identity = credential_->identity;
}

std::string Session::authorization() {
  log_in();
  if (!access_.token_file.empty()) {
    const auto token = os::read_file(access_.token_file);
    if (token) {
      access_.token = trim(*token);
    } else if (access_.token.empty()) {
      throw advice(token.error().message + "; check tokenFile in the kubeconfig");
    }
  }
  if (!access_.token.empty()) return "Bearer " + access_.token;
  return access_.password_login.empty() ? "" : "Basic " + encode_base64(access_.password_login);
}

// A watch is left to its follower, which must know that it sees nothing.
std::optional<Duration> Session::retry(const net::Request& request, unsigned status,
                                       const net::Headers& headers, int attempts) {
  const auto asked = parse_integer<unsigned>(net::header(headers, "Retry-After"));
  const bool shed = status == 429 || (status >= 500 && asked && request.method == "GET");
  if (!shed || !may_be_delayed(request) || attempts > kMostRetries) return std::nullopt;
  const auto pause =
      std::clamp<Duration>(std::chrono::seconds(asked.value_or(attempts > 3 ? 2 : 1)), 100ms, 1min);
  if (request.target.find("watch=true") == std::string::npos) return pause;
  next_watch_ = Clock::now() + pause;
  return std::nullopt;
}

std::string_view Session::lack_of_login() const {
  if (!access_.server.tls) return "none are sent over http, so write https:// before the server";
  if (!access_.token.empty() || access_.trust.identity) return "";
  if (access_.password_login.empty())
    return "the kubeconfig's user has no credentials, so choose another with --user or --context";
  return "Kubernetes has taken no username and password since 1.19, so use a token, a certificate or an exec "
         "plugin";
}

Task<net::Stream> Session::dial() {
  const net::Address server = access_.server.address;
  net::Route route{.server = server,
                   .server_name = access_.server_name.empty() ? server.host : access_.server_name};
  if (access_.server.tls) {
    const auto tls = net::TlsContext::client(access_.trust);
    if (!tls) throw advice(tls.error().message + "; check the certificates in the kubeconfig");
    route.tls = *tls;
  }
  if (!access_.proxy) {
    const net::Dial direct = net::dial_by(route);
    co_return co_await direct();
  }
  const net::Trust for_proxy{.ca = access_.trust.ca, .verify = access_.trust.verify};
  auto stream = co_await tunnel(*access_.proxy, server, for_proxy, kConnectTimeout);
  if (route.tls) co_await stream.handshake_as_client(*route.tls, route.server_name);
  co_return stream;
}

Task<json::value> Session::get(std::string path) {
  const std::string body = co_await client_.get(std::move(path));
  co_return parse_reply(body);
}

Task<json::value> Session::post(std::string path, const json::value& body) {
  std::string method = "POST";
  std::string text = json::serialize(body);
  const std::string reply =
      co_await client_.send(std::move(method), std::move(path), kube::kJson, std::move(text));
  co_return parse_reply(reply);
}

Task<json::array> Session::list(kube::Collection collection) {
  json::array items;
  const std::function<void(std::string_view)> keep = [&items](std::string_view item) {
    items.push_back(kube::parse_object(item));
  };
  co_await kube::list(client_, collection, keep);
  co_return items;
}

std::string Session::explain(const Failure& failure) const {
  if (failure.kind == Failure::Kind::advice) return failure.what();
  const std::string server = net::to_string(access_.server.address);
  const std::string_view cause = failure.what();
  const unsigned status = status_of(failure);
  const std::string_view lack = lack_of_login();
  if (status == 401) {
    return fmt::format("the API server at {} does not accept your credentials; {}", server,
                       lack.empty() ? "log in again" : lack);
  }
  if (status == 403 && access_.server.tls && !lack.empty()) return fmt::format("{}; {}", cause, lack);
  if (status == 403) {
    return fmt::format("{}; ask for that permission{}", cause,
                       scope_.all_namespaces ? ", or name one namespace with -n" : "");
  }
  if (status == 429) return fmt::format("{}; try again later", cause);
  if (status / 100 == 3) {
    return fmt::format(
        "{} answered with a redirect ({}), perhaps to a login page; check the server in the kubeconfig",
        server, status);
  }
  if (status != 0) return std::string(cause);
  if (failure.kind == Failure::Kind::bad_message) {
    return fmt::format(
        "the answer from {} cannot be read ({}); check the server in the kubeconfig, and any proxy in front "
        "of it",
        server, cause);
  }
  std::string_view suspect = access_.proxy ? "the proxy, and --context" : "the network, and --context";
  if (failure.kind == Failure::Kind::untrusted) suspect = "the certificates in the kubeconfig";
  return fmt::format("no answer from the API server at {} ({}); check {}", server, cause, suspect);
}

unsigned status_of(const Failure& failure) {
  return failure.refused() ? failure.status : 0;
}

int run(const Scope& scope, const std::function<Task<int>(Session&)>& work) {
  int exit_code = 1;
  net::run(run_session(scope, work, exit_code));
  return exit_code;
}

}  // namespace hush::cluster
