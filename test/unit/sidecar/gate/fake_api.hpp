#pragma once

#include <algorithm>
#include <map>

#include "base/json.hpp"
#include "kube/client.hpp"
#include "net/certificates.hpp"
#include "support/pods.hpp"
#include "support/tasks.hpp"

namespace hush::test {

// An API server for one namespace's pods, which can be told to fail in the ways that a real one does.
class FakeApi {
 public:
  struct Seen {
    std::string what;  // "list", "watch", or the method and the last segment of the path
    std::string body;
    int connection;
  };

  explicit FakeApi(const Executor& executor)
      : executor_(executor),
        server_(executor, [this](net::Stream stream) { return serve(std::move(stream)); }, 64) {}

  const net::Address& address() const { return server_.address; }
  const std::string& ca() const { return issued_.ca; }

  void put(PodSpec spec) {
    spec.version = ++version_;
    send_to_watches(R"({"type":"MODIFIED","object":)" + pod_json(spec) + "}\n");
    pods[spec.name] = std::move(spec);
  }

  void send_to_watches(const std::string& line, bool last = false) {
    for (const auto& stream : watches_)
      net::spawn(executor_, send(stream, net::to_chunk(line) + std::string(last ? net::kLastChunk : "")));
    if (last) watches_.clear();
  }

  std::size_t count(std::string_view what) const {
    return static_cast<std::size_t>(std::ranges::count(seen, what, &Seen::what));
  }

  std::map<std::string, PodSpec> pods;
  std::vector<Seen> seen;
  std::optional<net::Response> lists_get;
  bool takes_connections = true;
  bool loses_replies_to_writes = false;

 private:
  static Task<> send(net::Stream stream, std::string wire) {
    auto writing = stream.write(wire);
    co_await failure_of(std::move(writing));
  }

  static net::Response ok(std::string json) {
    return net::respond(200, std::string(kube::kJson), std::move(json));
  }

  net::Response list() const {
    std::string items;
    for (const auto& [name, spec] : pods) items += (items.empty() ? "" : ",") + pod_json(spec);
    return ok(fmt::format(R"({{"metadata":{{"resourceVersion":"{}"}},"items":[{}]}})", version_, items));
  }

  net::Response respond(const net::Head& request, const std::string& name, const std::string& body) {
    if (name == "pods") return lists_get.value_or(list());
    if (!pods.contains(name)) return ok("{}");
    if (request.method == "PATCH") {
      const auto patch = parse_json(body);
      const auto metadata = JsonView(patch)["metadata"];
      const auto precondition = metadata["resourceVersion"].str();
      if (!precondition.empty() && precondition != std::to_string(pods[name].version))
        return net::respond_text(409, "conflict");
      auto changed = pods[name];
      changed.status = metadata["annotations"]["status"].str();
      put(changed);
    }
    return ok(pod_json(pods[name]));
  }

  Task<> serve(net::Stream stream) {
    if (!takes_connections) throw Failure("no new connections");
    const int connection = ++connections_;
    co_await stream.handshake_as_server(tls_);
    net::MessageReader reader(stream, net::MessageReader::Kind::requests);
    for (;;) {
      const auto request = co_await reader.read_head();
      const auto body = co_await reader.read_body(1 << 20);
      const auto target = net::parse_target(request.target == "*" ? "/*" : request.target).value();
      const auto& name = target.segments.back();
      const bool watch = target.query.contains("watch");
      seen.push_back({watch            ? "watch"
                      : name == "pods" ? "list"
                                       : request.method + " " + name,
                      body, connection});
      const auto wire = watch ? net::chunked_head(kube::kJson) : net::to_wire(respond(request, name, body));
      if (request.method == "PATCH" && loses_replies_to_writes) {
        stream.close();
        co_return;
      }
      co_await stream.write(wire);
      if (watch) watches_.push_back(stream);
    }
  }

  Executor executor_;
  net::Issued issued_ = or_fail(net::issue_server_identity("api", {"127.0.0.1"}));
  net::TlsContext tls_ = or_fail(net::TlsContext::server(issued_.server));
  Server server_;
  std::vector<net::Stream> watches_;
  std::uint64_t version_ = 100;
  int connections_ = 0;
};

}  // namespace hush::test
