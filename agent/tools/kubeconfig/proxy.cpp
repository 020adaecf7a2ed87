#include "tools/kubeconfig/proxy.hpp"

#include <boost/algorithm/string/case_conv.hpp>

#include "base/text.hpp"
#include "net/network.hpp"

namespace hush::kubeconfig {
namespace {

std::string lower(std::string_view text) {
  return boost::to_lower_copy(std::string(text));
}

std::string either_case(const Environment& environment, std::string_view name) {
  const std::string value = variable(environment, name);
  return value.empty() ? variable(environment, lower(name)) : value;
}

// "example.com" covers that host and those below it; ".example.com" and "*.example.com" only those below.
bool is_excepted(const net::Address& server, std::string pattern) {
  if (pattern == "*") return true;
  const std::string host = lower(server.host);
  if (pattern.find('/') != std::string::npos) return net::in_network(host, pattern);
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

Result<std::optional<Proxy>> find_proxy(const net::Url& server, std::string_view proxy_url,
                                        const Environment& environment) {
  const std::string text =
      proxy_url.empty() ? proxy_from_environment(server, environment) : std::string(proxy_url);
  if (text.empty()) return std::optional<Proxy>();
  const std::string source = proxy_url.empty() ? "the proxy in the environment" : "proxy-url";
  const std::size_t end = text.find("://");
  const std::string scheme = end == std::string::npos ? "http" : lower(trim(text.substr(0, end)));
  const bool socks = scheme == "socks5" || scheme == "socks5h";
  if (!socks && scheme != "http" && scheme != "https") {
    return Error{source + " has the scheme " + in_quotes(scheme) + "; use http, https or socks5"};
  }
  const std::string rest = end == std::string::npos ? text : text.substr(end + 3);
  auto url = net::parse_url((socks ? "http" : scheme) + "://" + rest);
  if (!url) return Error{source + ": " + url.error().message};
  if (socks && url->address.port == 80 && rest.find(":80", rest.rfind('@') + 1) == std::string::npos)
    url->address.port = 1080;
  return std::optional(Proxy{*url, socks});
}

}  // namespace hush::kubeconfig
