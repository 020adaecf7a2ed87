#include "sidecar/relay/traffic.hpp"

#include <algorithm>

namespace hush::relay {
namespace {

constexpr std::size_t kHeaderSize = 5;
constexpr char kApplicationData = 23;
// A TLS 1.3 server sends session tickets after the handshake, which can cross the first request and look
// just like its reply. They take a few hundred bytes, and a list or a pod takes more than this.
constexpr std::uint64_t kMoreThanTickets = 2048;

}  // namespace

// The client's first encrypted record ends the handshake in TLS 1.3, and follows it in TLS 1.2.
void Traffic::follow_records(std::string_view data) {
  while (!handshake_done_ && !data.empty()) {
    if (left_in_record_ > 0) {
      const auto skipped = std::min(left_in_record_, data.size());
      left_in_record_ -= skipped;
      data.remove_prefix(skipped);
      continue;
    }
    header_ += data.front();
    data.remove_prefix(1);
    if (header_.size() < kHeaderSize) continue;
    const auto byte = [this](std::size_t i) -> std::size_t { return static_cast<unsigned char>(header_[i]); };
    handshake_done_ = header_[0] == kApplicationData;
    left_in_record_ = (byte(3) << 8) | byte(4);
    header_.clear();
  }
}

void Traffic::from_client(std::string_view data, Instant now) {
  follow_records(data);
  sent_ += data.size();
  client_spoke_ = now;
  awaits_reply_ = true;
}

void Traffic::from_server(std::size_t size, Instant now) {
  received_ += size;
  server_spoke_ = now;
  if (handshake_done_) received_since_handshake_ += size;
  if (received_since_handshake_ > kMoreThanTickets) awaits_reply_ = false;
}

bool Traffic::between_requests(Instant now, Duration longest_request) const {
  return now - client_spoke_ > longest_request || (!awaits_reply_ && now - server_spoke_ > kQuiet);
}

}  // namespace hush::relay
