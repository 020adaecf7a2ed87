#pragma once

#include <functional>
#include <optional>
#include <string>

#include "net/http_client.hpp"

namespace hush::kube {

// The API server answered, and said no. `body` is usually a Status object, whose message becomes the text.
Failure refusal(unsigned status, std::string_view body);

inline constexpr std::string_view kJson = "application/json";
inline constexpr std::string_view kMergePatch = "application/merge-patch+json";
inline constexpr std::string_view kStrategicMergePatch = "application/strategic-merge-patch+json";
inline constexpr std::string_view kApplyPatch = "application/apply-patch+yaml";

// "/api/v1/namespaces/db/pods/pg-0". `group_version` is "v1" or like "apps/v1"; an empty namespace or name is
// left out.
std::string path(std::string_view group_version, std::string_view name_space, std::string_view resource,
                 std::string_view name = {});

// Every call throws Failure unless the answer is a 2xx.
class Client {
 public:
  // Gives the Authorization header for each request, or nothing.
  using Credentials = std::function<std::string()>;

  // `prefix` goes before every path, for servers behind a gateway.
  Client(net::HttpClient http, Credentials credentials, std::string prefix = {}, Duration timeout = 30s);

  // The sidecar uses `retry` only to hear of refusals: it never sends a request twice.
  struct Extras {
    net::Headers headers;
    // Asked after each answer that is not a 2xx: how long to wait before the next attempt, or nothing.
    std::function<std::optional<Duration>(const net::Request&, unsigned status, const net::Headers&,
                                          int attempts)>
        retry;
  };
  void set_extras(Extras extras) { extras_ = std::move(extras); }

  Task<std::string> get(std::string target);
  Task<std::string> send(std::string method, std::string target, std::string_view content_type,
                         std::string body);
  Task<std::string> call(net::Request request);
  Task<net::Reply> open(net::Request request);
  void release(net::Reply& finished) { http_.release(finished); }

 private:
  net::Request prepare(net::Request request) const;
  Task<> pause_or_throw(const net::Request& request, const net::Response& refused, int attempts) const;

  net::HttpClient http_;
  Credentials credentials_;
  std::string prefix_;
  Duration timeout_;
  Extras extras_;
};

}  // namespace hush::kube
