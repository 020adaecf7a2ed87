#pragma once

#include <boost/asio/io_context.hpp>
#include <gmock/gmock.h>

#include "sidecar/gate/fake_api.hpp"
#include "sidecar/gate/gate.hpp"
#include "sidecar/mirror/source.hpp"
#include "sidecar/peers/inbound.hpp"
#include "sidecar/peers/outbound.hpp"
#include "support/folder.hpp"

namespace hush::test {

// A worker's gate, mirror and links, on loopback sockets.
struct Sidecar {
  Sidecar(const Executor& executor, FakeApi& api, const std::filesystem::path& account,
          const std::string& pod_name)
      : name(pod_name),
        token(account / "token"),
        upstream(api.address(), address, account / "ca.crt", live.timing),
        driver(executor, create_pod(api), live),
        source(executor, driver, upstream.client(token), "ns"),
        outbound(executor, driver, live, peer_tls),
        inbound(executor, std::move(peer_socket), driver, peer_tls),
        dispatcher(driver),
        gate(executor, std::move(gate_socket),
             {"ns", name, or_fail(net::TlsContext::server(issued.server)), tokens, upstream, dispatcher,
              counters, [] {}, [this] { ++rejections; }}) {
    gate.on_patroni_came_or_went = [] {};
    gate.set_accepting(true);
  }

  model::Pod create_pod(FakeApi& api) const {
    api.put({.name = name,
             .uid = "uid-" + name,
             .agent = true,
             .port = net::local_port(peer_socket),
             .key = net::fingerprint(identity)});
    return pod(api.pods[name]);
  }

  const std::optional<machines::Obstacle>& not_hushed() const {
    return driver.machine().absorber.not_hushed();
  }

  std::string name;
  machines::Live live{.timing = {.loop_wait = 1h, .known = true}};
  os::Descriptor gate_socket = or_fail(net::listen_on({"127.0.0.1", 0}));
  os::Descriptor peer_socket = or_fail(net::listen_on({"127.0.0.1", 0}));
  net::Address address{"127.0.0.1", net::local_port(gate_socket)};
  net::Issued issued = or_fail(net::issue_server_identity("gate", {"127.0.0.1"}));
  net::Identity identity = or_fail(net::make_self_signed_identity("peer"));
  net::TlsContext peer_tls = or_fail(net::TlsContext::pinned(identity));
  metrics::Counters counters;
  kube::Token token;
  gate::Tokens tokens{token};
  unsigned rejections = 0;
  gate::Upstream upstream;
  mirror::Driver driver;
  mirror::Source source;
  peers::Outbound outbound;
  peers::Inbound inbound;
  gate::Dispatcher dispatcher;
  gate::Gate gate;
};

// Makes the requests that Patroni and patronictl make. Its writes share one connection, as theirs do.
class Client {
 public:
  explicit Client(const Sidecar& sidecar)
      : name_(sidecar.name), writes_(connect(sidecar)), reads_(connect(sidecar)) {}

  Task<net::Response> patch(const std::string& path, std::string body) {
    return writes_.fetch(request("PATCH", path, std::move(body)), 20s, 1 << 20);
  }

  Task<net::Response> report(std::uint64_t position) {
    return patch("pods/" + name_,
                 R"({"metadata":{"annotations":{"status":)" + json_string(status_at(position)) + "}}}");
  }

  Task<net::Response> list() { return reads_.fetch(request("GET", kPods), 20s, 1 << 20); }

  // Lists, and then follows the watch until it ends.
  Task<> follow() {
    try {
      const auto listed = co_await list();
      const auto json = parse_json(listed.body);
      for (const JsonView item : JsonView(json)["items"].items()) take(item);
      auto asked = request("GET", std::string(kPods) + "&watch=True&resourceVersion=" +
                                      JsonView(json)["metadata"]["resourceVersion"].str());
      auto reply = co_await reads_.open(std::move(asked), 60s);
      watch = reply.stream;
      for (std::string pending; !reply.reader.done();) {
        pending += reply.reader.take().body;
        for (auto end = pending.find('\n'); end != std::string::npos; end = pending.find('\n')) {
          const auto event = parse_json(std::string_view(pending).substr(0, end));
          take(JsonView(event)["object"]);
          pending.erase(0, end + 1);
        }
        co_await reply.reader.read_more();
      }
      watch_end = "orderly";
    } catch (const Failure& failure) {
      watch_end = failure.what();
    }
  }

  std::map<std::string, std::string> statuses;
  std::optional<net::Stream> watch;
  std::optional<std::string> watch_end;

 private:
  static constexpr const char* kPods = "pods?labelSelector=cluster-name%3Ddb";

  static net::HttpClient connect(const Sidecar& sidecar) {
    return {net::dial_by({sidecar.address, or_fail(net::TlsContext::client({.ca = sidecar.issued.ca}))}),
            "api"};
  }

  static net::Request request(std::string method, const std::string& path, std::string body = "") {
    return {std::move(method),
            "/api/v1/namespaces/ns/" + path,
            {{"User-Agent", "Patroni/4"},
             {"Authorization", "Bearer secret"},
             {"Content-Type", std::string(kube::kStrategicMergePatch)}},
            std::move(body)};
  }

  void take(JsonView pod) {
    statuses[pod["metadata"]["name"].str()] = pod["metadata"]["annotations"]["status"].str();
  }

  std::string name_;
  net::HttpClient writes_;
  net::HttpClient reads_;
};

// Two members and an API server on one event loop, which runs only while the test waits for something.
class Stage : public testing::Test {
 protected:
  std::filesystem::path account() {
    folder.write("token", "secret");
    folder.write("ca.crt", api.ca());
    return folder.path;
  }

  void until(const std::function<bool()>& condition) {
    for (const auto deadline = Clock::now() + 30s; !condition(); loop.run_one_for(10ms)) {
      if (Clock::now() > deadline) throw std::runtime_error("what the test waits for does not happen");
    }
  }

  // The reply, or one with status 0 if the connection was dropped.
  net::Response await(Task<net::Response> task) {
    std::optional<net::Response> response;
    net::spawn(executor, keep(std::move(task), response));
    until([&] { return response.has_value(); });
    return *response;
  }

  void follow(Client& client) {
    net::spawn(executor, client.follow());
    until([&] { return client.watch || client.watch_end; });
  }

  // Both Patronis have written their first status, and their next ones would be absorbed.
  void settle() {
    for (auto* client : {&patroni_a, &patroni_b}) {
      follow(*client);
      await(client->report(1));
    }
    until([&] { return patroni_a.statuses["b"] == status_at(1) && patroni_b.statuses["a"] == status_at(1); });
    until([&] { return !a.not_hushed() && !b.not_hushed(); });
    api.seen.clear();
  }

  boost::asio::io_context loop{1};
  Executor executor = loop.get_executor();
  Folder folder;
  FakeApi api{executor};
  Sidecar a{executor, api, account(), "a"};
  Sidecar b{executor, api, account(), "b"};
  Client patroni_a{a};
  Client patroni_b{b};

 private:
  static Task<> keep(Task<net::Response> task, std::optional<net::Response>& response) {
    try {
      response = co_await std::move(task);
    } catch (const Failure& failure) {
      response = net::respond_text(0, failure.what());
    }
  }
};

}  // namespace hush::test
