#include "tools/kubeconfig/proxy.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include <arpa/inet.h>

#include "base/text.hpp"

namespace hush::kubeconfig {
namespace {

std::string lower(std::string_view text) {
  std::string out(text);
  std::ranges::transform(out, out.begin(),
                         [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  return out;
}

std::string either_case(const Environment& environment, std::string_view name) {
  const std::string value = variable(environment, name);
  return value.empty() ? variable(environment, lower(name)) : value;
}

bool in_network(const std::string& host, const std::string& network, std::string_view prefix) {
  const int family = network.find(':') == std::string::npos ? AF_INET : AF_INET6;
  std::array<unsigned char, 16> ours{};
  std::array<unsigned char, 16> theirs{};
  const auto bits = parse_integer<unsigned>(prefix);
  if (!bits || *bits > 128 || inet_pton(family, host.c_str(), ours.data()) != 1 ||
      inet_pton(family, network.c_str(), theirs.data()) != 1) {
    return false;
  }
  for (unsigned bit = 0; bit < *bits; ++bit) {
    if (((ours.at(bit / 8) ^ theirs.at(bit / 8)) & (0x80 >> (bit % 8))) != 0) return false;
  }
  return true;
}

// "example.com" covers that host and those below it; ".example.com" and "*.example.com" only those below.
bool is_excepted(const net::Address& server, std::string pattern) {
  if (pattern == "*") return true;
  const std::string host = lower(server.host);
  if (const std::size_t slash = pattern.find('/'); slash != std::string::npos) {
    return in_network(host, pattern.substr(0, slash), pattern.substr(slash + 1));
  }
  if (pattern == host || pattern == lower(net::to_string(server))) return true;
  if (const std::string port = ":" + std::to_string(server.port); pattern.ends_with(port)) {
    pattern.resize(pattern.size() - port.size());
  }
  if (pattern.starts_with("*.")) pattern.erase(0, 1);
  return !pattern.empty() && !net::is_ip(host) &&
         host.ends_with(pattern.starts_with('.') ? pattern : "." + pattern);
}

std::string proxy_from_environment(const net::Url& server, const Environment& environment) {
  if (server.address.host == "localhost" || net::is_loopback(server.address.host)) return "";
  const std::string exceptions = lower(either_case(environment, "NO_PROXY"));
  for (const std::string_view pattern : split(exceptions, ',')) {
    if (is_excepted(server.address, std::string(trim(pattern)))) return "";
  }
  return either_case(environment, server.tls ? "HTTPS_PROXY" : "HTTP_PROXY");
}

}  // namespace

Result<std::optional<net::Url>> find_proxy(const net::Url& server, std::string_view proxy_url,
                                           const Environment& environment) {
  std::string text = proxy_url.empty() ? proxy_from_environment(server, environment) : std::string(proxy_url);
  if (text.empty()) return std::optional<net::Url>();
  const std::string source = proxy_url.empty() ? "the proxy in the environment" : "proxy-url";
  if (text.find("://") == std::string::npos) text.insert(0, "http://");
  if (!text.starts_with("http://")) {
    return Error{source +
                 " is not an http:// proxy; for other kinds, run `kubectl proxy` and use its address"};
  }
  const auto url = net::parse_url(text);
  if (!url) return Error{source + ": " + url.error().message};
  return std::optional(*url);
}

}  // namespace hush::kubeconfig
