#pragma once

#include <memory>
#include <optional>

#include "sidecar/gate/gate.hpp"
#include "sidecar/gate/route.hpp"

namespace hush::gate {

// One client connection, and at most one upstream connection of its own. One task reads the client and
// another the API server, so a close on either side is seen at once and closes the other.
//
// Passed messages go through as the bytes that came. When something fails the connection is dropped:
// Patroni retries after that, but it demotes at once on a made-up 502.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Executor executor, const Context& context, net::Stream client, std::function<void()> on_patroni);

  Task<> run();

 private:
  // A passed request whose reply is not complete.
  struct Exchange {
    bool head_request = false;
    Instant sent;
    bool answered = false;
    std::unique_ptr<Absorber::Passed> write;
    bool merge_reply = false;
  };

  struct Leg {
    Upstream::Dialled connection;
    net::MessageReader replies;
    bool writing_to_client = false;
  };

  Task<> read_requests();
  Task<> handle(const net::Head& request, Pass route);
  Task<> handle(const net::Head& request, const ListPods& route);
  Task<> handle(const net::Head& request, const WatchPods& route);
  Task<> handle(const net::Head& request, WriteOwnPod route);
  Task<> handle(const net::Head& request, FindApiServers route);
  Task<> answer(unsigned status, std::string json);
  Task<> pass(const net::Head& request, std::unique_ptr<Absorber::Passed> write = nullptr,
              bool merge_reply = false);
  Task<> connect();

  static Task<> read_replies(std::shared_ptr<Connection> self, std::shared_ptr<Leg> leg);
  Task<bool> forward_reply(Leg& leg);
  static Task<> send_events(std::shared_ptr<Connection> self, std::shared_ptr<mirror::Feed::Watcher> watcher);
  static Task<> end_passed_watch(std::shared_ptr<Connection> self,
                                 std::shared_ptr<mirror::Feed::Watcher> watcher);

  void finish_exchange();
  void drop_leg();
  void close();

  Executor executor_;
  const Context& context_;
  net::Stream client_;
  net::MessageReader requests_;
  std::function<void()> on_patroni_;
  Caller caller_;  // of the current request
  std::shared_ptr<Leg> leg_;
  std::optional<Exchange> exchange_;
  std::shared_ptr<mirror::Feed::Watcher> watcher_;
  std::optional<std::uint64_t> listed_edition_;  // Patroni watches on the connection on which it listed
  bool upgraded_ = false;
  bool closed_ = false;
  net::Signal idle_;
};

}  // namespace hush::gate
