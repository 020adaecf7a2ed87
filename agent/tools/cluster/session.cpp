#include "tools/cluster/session.hpp"

#include <boost/json/serialize.hpp>
#include <fmt/core.h>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace hush::cluster {
namespace {

namespace json = boost::json;

// A credential must still be good when the request arrives.
constexpr auto kExpiryMargin = 10s;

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
      client_(
          net::HttpClient([this] { return dial(); }, net::to_string(access_.server.address)),
          [this] { return authorization(); }, access_.server.path) {
  // Now, so that a login prompt neither meets a progress line nor eats into a timeout.
  log_in();
}

std::string Session::name_space() const {
  if (scope_.all_namespaces) return "";
  return scope_.name_space.empty() ? access_.default_namespace : scope_.name_space;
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
  return access_.token.empty() ? "" : "Bearer " + access_.token;
}

Task<net::Stream> Session::dial() {
  net::Route route{
      .server = access_.server.address, .server_name = access_.server_name, .proxy = access_.proxy};
  if (access_.server.tls) {
    const auto tls = net::TlsContext::client(access_.trust);
    if (!tls) throw advice(tls.error().message + "; check the certificates in the kubeconfig");
    route.tls = *tls;
  }
  return net::dial_by(std::move(route))();
}

Task<json::value> Session::get(std::string path) {
  const std::string body = co_await client_.get(std::move(path));
  co_return parse_json(body);
}

Task<json::value> Session::post(std::string path, const json::value& body) {
  std::string method = "POST";
  std::string text = json::serialize(body);
  const std::string reply =
      co_await client_.send(std::move(method), std::move(path), kube::kJson, std::move(text));
  co_return parse_json(reply);
}

Task<json::array> Session::list(kube::Collection collection) {
  json::array items;
  const std::function<void(std::string_view)> keep = [&items](std::string_view item) {
    items.push_back(parse_json(item));
  };
  co_await kube::list(client_, collection, keep);
  co_return items;
}

std::string Session::explain(const Failure& failure) const {
  if (failure.kind == Failure::Kind::advice) return failure.what();
  const std::string server = net::to_string(access_.server.address);
  const std::string_view cause = failure.what();
  const unsigned status = status_of(failure);
  if (status == 401 || (status == 403 && cause.find("\"system:anonymous\"") != std::string_view::npos)) {
    return fmt::format("the API server at {} does not accept your credentials; log in again", server);
  }
  if (status == 403) {
    return fmt::format("{}; ask for that permission{}", cause,
                       scope_.all_namespaces ? ", or name one namespace with -n" : "");
  }
  if (status != 0) return std::string(cause);
  const bool certificate = cause.find("certificate") != std::string_view::npos;
  return fmt::format("no answer from the API server at {} ({}); check {}", server, cause,
                     certificate ? "the certificates in the kubeconfig" : "the network, and --context");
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
