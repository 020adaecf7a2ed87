#pragma once

#include <map>
#include <memory>

#include "net/listener.hpp"
#include "sidecar/mirror/driver.hpp"
#include "sidecar/peers/frames.hpp"

namespace hush::peers {

// The peer port: takes other agents' updates to the Receiver, and its verdicts back.
class Inbound {
 public:
  Inbound(const Executor& executor, os::Descriptor socket, mirror::Driver& driver, net::TlsContext tls);

 private:
  struct Link {
    std::shared_ptr<FrameSender> sender;
    bool admitted = false;
  };

  Task<> receive(net::Stream stream);

  Executor executor_;
  mirror::Driver& driver_;
  net::TlsContext tls_;
  std::map<machines::Id, Link> links_;
  machines::Id last_id_ = 0;
  net::Signal links_changed_;
  net::Listener listener_;
};

}  // namespace hush::peers
