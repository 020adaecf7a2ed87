#include "sidecar/probe/patroni.hpp"

#include "base/files.hpp"
#include "base/json_lookup.hpp"
#include "base/text.hpp"
#include "net/http_client.hpp"

namespace hush::probe {
namespace {

namespace json = lookup;

constexpr std::size_t kLargestAnswer = 1 << 20;

std::string as_text(simdjson::dom::element value) {
  return value.is_string() ? std::string(value.get_string().value_unsafe()) : simdjson::minify(value);
}

// Patroni takes "10" for 10, too.
void read_seconds(const json::Lookup& lookup, Duration& period) {
  const auto value = json::get<simdjson::dom::element>(lookup);
  if (!value) return;
  if (const auto parsed = parse_duration(as_text(*value) + "s"); parsed && *parsed >= 1s) period = *parsed;
}

}  // namespace

Result<PatroniState> parse_patroni_state(std::string_view text) {
  simdjson::dom::parser parser;
  const auto root = json::parse_object(parser, text);
  if (!root || json::text((*root)["state"]).empty()) return Error{"its answer to GET /patroni has no state"};
  const auto xlog = (*root)["xlog"];
  PatroniState state{.sample = {.state = json::text((*root)["state"]),
                                .timeline = json::timeline((*root)["timeline"]),
                                .current = json::lsn(xlog["location"]),
                                .received = json::lsn(xlog["received_location"]),
                                .replayed = json::lsn(xlog["replayed_location"])},
                     .scope = json::text((*root)["patroni"]["scope"]),
                     .sees_cluster = !json::get<bool>((*root)["cluster_unlocked"]).value_or(false)};
  if (const auto role = json::text((*root)["role"]); !role.empty())
    state.sample.role = rules::current_role_name(role);
  return state;
}

Result<PatroniConfig> parse_patroni_config(std::string_view text) {
  simdjson::dom::parser parser;
  const auto root = json::parse_object(parser, text);
  if (!root) return Error{"its answer to GET /config is not a JSON object"};
  PatroniConfig config;
  read_seconds((*root)["loop_wait"], config.timing.loop_wait);
  read_seconds((*root)["retry_timeout"], config.timing.retry_timeout);
  read_seconds((*root)["ttl"], config.timing.ttl);
  if (const auto section = json::get<simdjson::dom::object>((*root)["hush"])) {
    for (const auto [key, value] : *section) {
      // Patroni's own periods are bare numbers of seconds, so people will write these that way too.
      const bool seconds = value.is_number() && (key == "heartbeat" || key == "pod_refresh");
      if (!value.is_null()) config.hush.emplace(key, as_text(value) + (seconds ? "s" : ""));
    }
  }
  return config;
}

void Patroni::learn_url(const std::string& api_url) {
  if (auto parsed = net::parse_url(api_url)) learnt_url_ = *std::move(parsed);
}

// Operators renew these files in place.
net::TlsContext Patroni::current_tls() {
  net::Trust trust;
  if (!options_.ca_file.empty()) trust.ca = or_fail(os::read_file(options_.ca_file));
  if (!options_.certificate_file.empty()) {
    trust.identity = {
        or_fail(os::read_file(options_.certificate_file)),
        or_fail(os::read_file(options_.key_file.empty() ? options_.certificate_file : options_.key_file))};
  }
  auto files =
      trust.ca.value_or("") + (trust.identity ? trust.identity->certificate + trust.identity->key : "");
  if (!tls_ || files != tls_files_) {
    tls_ = or_fail(net::TlsContext::client(trust));
    tls_files_ = std::move(files);
  }
  return *tls_;
}

Task<std::string> Patroni::get(std::string_view path, Duration timeout) {
  const auto base = *url();
  net::Route route{.server = base.address, .server_name = options_.server_name, .connect_timeout = timeout};
  if (base.tls) route.tls = current_tls();
  net::HttpClient client(net::dial_by(std::move(route)), to_string(base.address));

  // An api_url ends in /patroni.
  constexpr std::string_view kSuffix = "/patroni";
  net::Request request;
  request.target = base.path.substr(0, base.path.size() - (base.path.ends_with(kSuffix) ? kSuffix.size() : 0))
                       .append(path);
  auto response = co_await client.fetch(std::move(request), timeout, kLargestAnswer);
  if (!response.ok())
    throw Failure("it answered " + std::to_string(response.status) + " to GET " + std::string(path));
  co_return std::move(response.body);
}

Task<PatroniState> Patroni::state(Duration timeout) {
  const auto body = co_await get("/patroni", timeout);
  co_return or_fail(parse_patroni_state(body));
}

Task<PatroniConfig> Patroni::config(Duration timeout) {
  const auto body = co_await get("/config", timeout);
  co_return or_fail(parse_patroni_config(body));
}

}  // namespace hush::probe
