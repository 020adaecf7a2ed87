#include "injector/inject/address.hpp"

#include <algorithm>

#include <boost/asio/ip/address.hpp>

#include "base/text.hpp"

namespace hush::inject {

net::Address gate_address(const net::Address& api) {
  return {api.host.find(':') == std::string::npos ? "127.0.0.1" : "::1", api.port};
}

bool is_dns_name(std::string_view text) {
  constexpr std::size_t kLongest = 253;
  const auto is_word = [](char c) { return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9'); };
  return !text.empty() && text.size() <= kLongest && is_word(text.front()) && is_word(text.back()) &&
         std::ranges::all_of(text, [&](char c) { return is_word(c) || c == '-' || c == '.'; });
}

std::optional<net::Address> parse_address(std::string_view host, std::uint16_t port) {
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  std::string text(host);
  boost::system::error_code not_an_ip;
  const auto ip = boost::asio::ip::make_address(text, not_an_ip);
  // Kubernetes takes no zone, as in fe80::1%eth0.
  if (!not_an_ip && text.find('%') == std::string::npos) return net::Address{ip.to_string(), port};

  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
  if (text.ends_with('.')) text.pop_back();
  const bool is_mistyped_ip = text.find_first_not_of("0123456789.") == std::string::npos;
  if (is_mistyped_ip || !is_dns_name(text)) return std::nullopt;
  return net::Address{text, port};
}

std::optional<net::Address> parse_authority(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const auto port = parse_port(text.substr(colon + 1));
  return port ? parse_address(text.substr(0, colon), *port) : std::nullopt;
}

std::optional<std::uint16_t> parse_port(std::string_view text) {
  const auto port = parse_integer<std::uint16_t>(text);
  return port == 0 ? std::nullopt : port;
}

}  // namespace hush::inject
