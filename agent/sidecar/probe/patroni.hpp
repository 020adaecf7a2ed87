#pragma once

#include <optional>
#include <string>

#include "model/pod.hpp"
#include "model/timing.hpp"
#include "net/address.hpp"
#include "net/stream.hpp"
#include "net/task.hpp"
#include "net/tls.hpp"
#include "sidecar/reporting/sample.hpp"

namespace hush::probe {

struct PatroniOptions {
  std::string ca_file;
  std::string certificate_file;
  std::string key_file;  // without it, the key is in the certificate's file
};

// GET /patroni
struct PatroniState {
  reporting::Sample sample;
  std::string scope;
  std::string version;
  bool sees_cluster = false;
};
Result<PatroniState> parse_patroni_state(std::string_view json);

// GET /config
struct PatroniConfig {
  model::Timing timing;  // as stored
  model::Labels hush;    // its `hush` section, as text
};
Result<PatroniConfig> parse_patroni_config(std::string_view json);

// Asks this member's Patroni. Each call throws Failure if it gets no usable answer.
class Patroni {
 public:
  explicit Patroni(PatroniOptions options) : options_(std::move(options)) {}

  // Either may be empty.
  void configure(std::string_view url, std::string server_name);
  // Takes the address from Patroni's status, unless one is configured. That status may be from before a
  // reboot, or copied from another pod, so a host that is not this pod's own address gives way to `pod_ip`.
  void learn_url(const std::string& api_url, const std::string& pod_ip);
  bool has_url() const { return url().has_value(); }

  Task<PatroniState> state(Duration timeout);
  Task<PatroniConfig> config(Duration timeout);
  // Whether GET /cluster shows a member whose tag kProofTag has this value.
  Task<bool> shows_tag(std::string value, Duration timeout);

  // Nothing accepted the last connection, so Patroni is not running.
  bool port_closed() const { return port_closed_; }

 private:
  const std::optional<net::Url>& url() const { return configured_url_ ? configured_url_ : learnt_url_; }
  net::TlsContext current_tls();
  Task<net::Stream> dial(Duration timeout);
  Task<std::string> get(std::string_view path, Duration timeout);

  PatroniOptions options_;
  std::optional<net::Url> configured_url_;
  std::string server_name_;
  std::optional<net::Url> learnt_url_;
  std::string learnt_host_;  // the one that is dialled
  std::string tls_files_;    // their content when `tls_` was made
  std::optional<net::TlsContext> tls_;
  bool port_closed_ = false;
};

}  // namespace hush::probe
