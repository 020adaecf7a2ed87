#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/units.hpp"

namespace hush::relay {

// What can be told of a TLS connection without opening it.
class Traffic {
 public:
  static constexpr Duration kQuiet = 100ms;

  explicit Traffic(Instant opened) : client_spoke_(opened) {}

  void from_client(std::string_view data, Instant now);
  void from_server(std::size_t size, Instant now);

  // Whether no request is waiting for its reply. None waits for longer than `longest_request`.
  bool between_requests(Instant now, Duration longest_request) const;

  Instant client_spoke() const { return client_spoke_; }
  std::uint64_t sent() const { return sent_; }
  std::uint64_t received() const { return received_; }

 private:
  void follow_records(std::string_view data);

  Instant client_spoke_;
  Instant server_spoke_;
  bool awaits_reply_ = true;
  std::uint64_t sent_ = 0;
  std::uint64_t received_ = 0;

  std::string header_;  // of the client's next record
  std::size_t left_in_record_ = 0;
  bool handshake_done_ = false;
  std::uint64_t received_since_handshake_ = 0;
};

}  // namespace hush::relay
