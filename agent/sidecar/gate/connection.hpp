#pragma once

#include <memory>
#include <optional>

#include "sidecar/gate/gate.hpp"
#include "sidecar/gate/route.hpp"

namespace hush::gate {

inline constexpr std::uint32_t kLargestHead = 1 << 20;  // the API server's own limit

// One client connection, and at most one upstream connection of its own. One task reads the client and
// another the API server, so a close on either side is seen at once and closes the other.
//
// Passed messages go through as the bytes that came. When something fails the connection is dropped:
// Patroni retries after that, but it demotes at once on a made-up 502.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Executor executor, Context& context, net::Stream client, std::function<void()> on_patroni);

  Task<> run();

 private:
  // A passed request whose reply is not complete.
  struct Exchange {
    std::string method;
    std::string path;
    bool for_lock = false;
    bool merge_reply = false;
    std::optional<Instant> sent;
    bool answered = false;
  };

  // The upstream connection.
  struct Server {
    Upstream::Dialled connection;
    net::MessageReader replies;
    bool writing_to_client = false;
    bool warming = false;  // the reply that is due is for keep_warm()
  };

  Task<> shake_hands();
  Task<> read_requests();
  Task<> handle(const net::Head& request, Pass route);
  Task<> handle(const net::Head& request, const ListPods& route);
  Task<> handle(const net::Head& request, const WatchPods& route);
  Task<> handle(const net::Head& request, WriteOwnPod route);
  Task<> handle(const net::Head& request, FindApiServers route);
  Task<> answer(unsigned status, std::string json);
  static Task<> send_events(std::shared_ptr<Connection> self, machines::Id watch);

  // These are in passing.cpp.
  // `rewritten` takes the place of the request's own bytes, unless it is empty.
  Task<> pass(const net::Head& request, bool merge_reply = false, std::string rewritten = {});
  Task<> connect(net::Race& race);
  void adopt(const Upstream::Dialled& dialled);
  static Task<> read_replies(std::shared_ptr<Connection> self, std::shared_ptr<Server> server);
  Task<bool> forward_reply(Server& server);
  static Task<> end_passed_watch(std::shared_ptr<Connection> self, machines::Id watch);
  static Task<> keep_warm(std::shared_ptr<Connection> self);
  void report_drop(std::string_view cause);

  void end_write(machines::WriteOutcome outcome);
  void finish_exchange(bool by_client = false);
  void drop_server();
  void close(bool by_client = false);

  Executor executor_;
  Context& context_;
  net::Stream client_;
  net::MessageReader requests_;
  std::function<void()> on_patroni_;
  Caller caller_;              // of the current request
  std::string authorization_;  // its header
  std::shared_ptr<Server> server_;
  std::optional<Exchange> exchange_;
  Instant server_used_;
  machines::Id write_ = 0;  // to the own pod, from when it is decided that it is passed
  machines::Id watch_ = 0;  // of pods, local or passed
  bool upgraded_ = false;
  bool closed_ = false;
  net::Signal idle_;
};

}  // namespace hush::gate
