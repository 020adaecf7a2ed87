#pragma once

#include <map>
#include <memory>

#include "net/tls.hpp"
#include "sidecar/mirror/driver.hpp"

namespace hush::peers {

// The connections on which this agent tells the others about its member. Each is dialled again and again
// until it is dropped, and sends only the latest update.
class Outbound {
 public:
  Outbound(Executor executor, mirror::Driver& driver, const machines::Live& live, net::TlsContext tls);

 private:
  struct Link;

  Task<> keep_dialling(std::shared_ptr<Link> link);
  Task<> converse(std::shared_ptr<Link> link);

  Executor executor_;
  mirror::Driver& driver_;
  const machines::Live& live_;
  net::TlsContext tls_;
  std::map<machines::Id, std::shared_ptr<Link>> links_;
};

}  // namespace hush::peers
