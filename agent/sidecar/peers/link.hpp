#pragma once

#include <memory>
#include <optional>

#include "net/address.hpp"
#include "net/stream.hpp"
#include "peer.pb.h"
#include "sidecar/rules/reason.hpp"

namespace hush::peers {

// The connection on which this agent tells one other agent about its member. It sends only the latest
// update, again on each new connection, and keeps redialling until it is stopped.
class Link : public std::enable_shared_from_this<Link> {
 public:
  struct Target {
    std::string name;
    net::Address address;
    std::string fingerprint;

    bool operator==(const Target&) const = default;
  };

  // `answered` is notified whenever trouble() may have changed.
  Link(Target target, net::TlsContext tls, net::Signal& answered);

  void start(const Executor& executor);
  void stop();
  // There is reason to think that a new attempt would work now.
  void redial();

  void send(const peer::v1::Update& update);

  // Nothing if the peer has confirmed the latest update.
  std::optional<rules::Reason> trouble() const;
  // Since when it has not.
  Instant troubled_since() const { return troubled_since_; }

  bool connected() const { return stream_.has_value(); }
  // Why the last connection failed, for the log.
  const std::string& last_failure() const { return last_failure_; }
  const Target& target() const { return target_; }

 private:
  static Task<> keep_dialling(std::shared_ptr<Link> self);
  static Task<> send_updates(std::shared_ptr<Link> self, net::Stream stream);
  Task<> converse();
  void begin_trouble();

  Target target_;
  net::TlsContext tls_;
  net::Signal& answered_;
  net::Signal wake_;
  std::optional<net::Stream> stream_;
  peer::v1::Update update_;
  std::optional<peer::v1::Verdict> verdict_;  // on update_
  Instant troubled_since_ = Clock::now();
  bool redial_ = false;
  bool stopped_ = false;
  std::string last_failure_;
};

}  // namespace hush::peers
