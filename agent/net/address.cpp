#include "net/address.hpp"

#include <boost/asio/ip/address.hpp>
#include <boost/url/encode.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <boost/url/url_view.hpp>

#include "base/text.hpp"

namespace hush::net {

namespace urls = boost::urls;

namespace {

// Zero if it is none. Boost.URL's own conversion lets some numbers past 65535 wrap round.
std::uint16_t to_port(std::string_view digits) {
  return parse_integer<std::uint16_t>(digits).value_or(0);
}

}  // namespace

std::string to_string(const Address& address) {
  const bool v6 = address.host.find(':') != std::string::npos;
  return (v6 ? "[" + address.host + "]" : address.host) + ":" + std::to_string(address.port);
}

bool is_ip(const std::string& host) {
  boost::system::error_code error;
  boost::asio::ip::make_address(host, error);
  return !error;
}

bool is_loopback(const std::string& host) {
  boost::system::error_code error;
  const auto ip = boost::asio::ip::make_address(host, error);
  return !error && ip.is_loopback();
}

Result<Address> parse_listen_address(std::string_view text) {
  if (const auto parsed = urls::parse_authority(trim(text))) {
    Address address{parsed->host_address(), to_port(parsed->port())};
    if (address.host == "localhost") address.host = "127.0.0.1";
    if (!parsed->has_userinfo() && address.port != 0 && (address.host.empty() || is_ip(address.host)))
      return address;
  }
  return Error{
      in_quotes(text) +
      " is not an address to listen on; use :PORT, IP:PORT or [IPv6]:PORT, with a port from 1 to 65535"};
}

Result<Url> parse_url(std::string_view text) {
  std::string whole(trim(text));
  if (whole.find("://") == std::string::npos) whole.insert(0, "https://");

  if (const auto parsed = urls::parse_uri(whole)) {
    Url url{.tls = parsed->scheme_id() == urls::scheme::https, .user = parsed->userinfo()};
    url.address = {parsed->host_address(), url.tls ? std::uint16_t{443} : std::uint16_t{80}};
    if (parsed->has_port()) url.address.port = to_port(parsed->port());
    url.path = std::string(parsed->encoded_path());
    while (url.path.ends_with('/')) url.path.pop_back();
    const bool known_scheme = url.tls || parsed->scheme_id() == urls::scheme::http;
    const bool plain_host =
        !url.address.host.empty() && parsed->encoded_host().find('%') == std::string_view::npos;
    if (known_scheme && plain_host && url.address.port != 0) return url;
  }
  const auto shown = text.find('@') == std::string_view::npos ? in_quotes(text) : "the value";
  return Error{
      shown +
      " is not a URL; use https://HOST:PORT or http://HOST:PORT, with brackets around an IPv6 address"};
}

std::string percent_encode(std::string_view text) {
  return urls::encode(text, urls::unreserved_chars);
}

}  // namespace hush::net
