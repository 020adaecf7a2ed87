#pragma once

#include <functional>
#include <map>
#include <memory>

#include "net/listener.hpp"
#include "peer.pb.h"
#include "sidecar/mirror/feed.hpp"

namespace hush::peers {

// The receiving half of the exchange: lays other members' offers over the mirror, and says whether
// this member's Patroni will see them.
class Receiver {
 public:
  // `heard_from` gets the UID of each pod whose agent connects.
  Receiver(const Executor& executor, os::Descriptor socket, net::TlsContext tls, mirror::Mirror& mirror,
           const mirror::Feed& feed, std::function<void(const std::string&)> heard_from);

 private:
  struct Sender;

  Task<> receive(net::Stream stream);
  Task<> keep_answering(std::shared_ptr<Sender> sender);
  const rules::Pod* identify(Sender& sender);
  peer::v1::Verdict judge(Sender& sender);

  Executor executor_;
  net::TlsContext tls_;
  mirror::Mirror& mirror_;
  const mirror::Feed& feed_;
  std::function<void(const std::string&)> heard_from_;
  std::map<std::string, net::Stream> identified_;  // by pod UID
  net::Listener listener_;
};

}  // namespace hush::peers
