#pragma once

#include <functional>
#include <optional>
#include <string>

#include "net/address.hpp"
#include "net/message_reader.hpp"

namespace hush::net {

// Opens a connection that is ready for requests.
using Dial = std::function<Task<Stream>()>;

// The usual way to a server.
struct Route {
  Address server;
  std::optional<TlsContext> tls;
  std::string server_name;  // to check in the certificate, if it is not the server's host
  Duration connect_timeout = 10s;
};
Dial dial_by(Route route);

// A reply whose body is still arriving.
struct Reply {
  Stream stream;
  MessageReader reader;
  Head head;
};

// Never sends a request twice. Any number of tasks can use it at once.
class HttpClient {
 public:
  // `host` is for the Host header.
  HttpClient(Dial dial, std::string host) : dial_(std::move(dial)), host_(std::move(host)) {}

  // `timeout` covers everything after connecting.
  Task<Response> fetch(Request request, Duration timeout, std::size_t body_limit);

  // Returns once the head has come. The stream still expires after `timeout`, unless the caller changes that.
  Task<Reply> open(Request request, Duration timeout);
  // Keeps the connection of a reply that has been read to its end, for the next request.
  void release(Reply& finished);

 private:
  Dial dial_;
  std::string host_;
  std::optional<Stream> idle_;
};

}  // namespace hush::net
