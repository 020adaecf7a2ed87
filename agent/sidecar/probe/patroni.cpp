#include "sidecar/probe/patroni.hpp"

#include <boost/json/serialize.hpp>
#include <fmt/core.h>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "net/connect.hpp"
#include "net/http_client.hpp"
#include "settings/table.hpp"
#include "sidecar/machines/members.hpp"

namespace hush::probe {
namespace {

constexpr std::size_t kLargestAnswer = 1 << 20;

std::string as_text(const boost::json::value& value) {
  if (value.is_double()) return fmt::format("{}", value.get_double());
  return value.is_string() ? JsonView(value).str() : boost::json::serialize(value);
}

// Patroni takes "10" for 10, too.
void read_seconds(JsonView value, Duration& period) {
  if (!value.exists()) return;
  if (const auto parsed = parse_duration(as_text(value.copy()) + "s"))
    period = std::max<Duration>(*parsed, 1s);
}

std::optional<Lsn> lsn(JsonView value) {
  const auto offset = value.integer().value_or(-1);
  return offset < 0 ? std::nullopt : std::optional(Lsn{static_cast<std::uint64_t>(offset)});
}

}  // namespace

Result<PatroniState> parse_patroni_state(std::string_view text) {
  const auto parsed = parse_json(text);
  const JsonView root(parsed);
  if (root["state"].text().empty()) return Error{"its answer to GET /patroni has no state"};

  const auto xlog = root["xlog"];
  PatroniState state{.sample = {.state = root["state"].str(),
                                .timeline = model::as_timeline(root["timeline"].integer().value_or(0)),
                                .current = lsn(xlog["location"]),
                                .received = lsn(xlog["received_location"]),
                                .replayed = lsn(xlog["replayed_location"])},
                     .scope = root["patroni"]["scope"].str(),
                     .version = root["patroni"]["version"].str(),
                     .sees_cluster = !root["cluster_unlocked"].is_true()};
  if (const auto role = root["role"].text(); !role.empty())
    state.sample.role = model::current_role_name(role);
  return state;
}

Result<PatroniConfig> parse_patroni_config(std::string_view text) {
  const auto parsed = parse_json(text);
  if (!parsed.is_object()) return Error{"its answer to GET /config is not a JSON object"};
  const JsonView root(parsed);

  PatroniConfig config;
  read_seconds(root["loop_wait"], config.timing.loop_wait);
  read_seconds(root["retry_timeout"], config.timing.retry_timeout);
  read_seconds(root["ttl"], config.timing.ttl);
  for (const auto& [key, value] : root["hush"].members()) {
    // Patroni's own periods are bare numbers of seconds, so people will write these that way too.
    const auto* setting = settings::find(key);
    const bool seconds = value.is_number() && setting != nullptr && setting->form->placeholder == "DURATION";
    if (!value.is_null()) config.hush.emplace(key, as_text(value) + (seconds ? "s" : ""));
  }
  return config;
}

void Patroni::configure(std::string_view url, std::string server_name) {
  const auto parsed = net::parse_url(url);
  configured_url_ = parsed ? std::optional(*parsed) : std::nullopt;
  server_name_ = std::move(server_name);
}

void Patroni::learn_url(const std::string& api_url, const std::string& pod_ip) {
  auto parsed = net::parse_url(api_url);
  if (!parsed) return;
  const auto& host = parsed->address.host;
  learnt_host_ = host == "localhost" || net::is_own_address(host) ? host
                 : pod_ip.empty()                                 ? "localhost"
                                                                  : pod_ip;
  learnt_url_ = *std::move(parsed);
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

Task<net::Stream> Patroni::dial(Duration timeout) {
  const auto base = *url();
  const auto tls = base.tls ? std::optional(current_tls()) : std::nullopt;
  const auto name = server_name_.empty() ? base.address.host : server_name_;
  std::optional<net::Stream> stream;
  try {
    const net::Address address{configured_url_ ? base.address.host : learnt_host_, base.address.port};
    stream = co_await net::connect(address, timeout);
    port_closed_ = false;
  } catch (const Failure&) {
    port_closed_ = true;
    throw;
  }
  if (tls) co_await stream->handshake_as_client(*tls, name);
  co_return *stream;
}

Task<std::string> Patroni::get(std::string_view path, Duration timeout) {
  if (!has_url()) throw Failure("its address is not known");
  const auto base = *url();
  net::HttpClient client([this, timeout] { return dial(timeout); }, to_string(base.address));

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

Task<bool> Patroni::shows_tag(std::string value, Duration timeout) {
  const auto body = co_await get("/cluster", timeout);
  const auto cluster = parse_json(body);
  co_return std::ranges::any_of(JsonView(cluster)["members"].items(), [&](JsonView member) {
    return member["tags"][machines::kProofTag].text() == value;
  });
}

}  // namespace hush::probe
