#include "sidecar/supervisor/trust_dir.hpp"

#include "base/files.hpp"
#include "base/text.hpp"
#include "net/tls.hpp"

namespace hush::supervisor {

namespace fs = std::filesystem;

TrustDir::TrustDir(fs::path folder, const fs::path& service_account_dir, std::string gate_ca)
    : folder_(std::move(folder)), source_(fs::absolute(service_account_dir)), gate_ca_(std::move(gate_ca)) {}

Result<> TrustDir::write_bundle() const {
  const auto cluster_ca = os::read_file(source_ / "ca.crt");
  if (!cluster_ca) return cluster_ca.error();
  const auto bundle = std::string(trim(*cluster_ca)) + "\n" + gate_ca_;
  if (const auto present = os::read_file(folder_ / "ca.crt"); present && *present == bundle) return {};
  if (const auto checked = net::check_certificates(*cluster_ca); !checked) {
    return Error{(source_ / "ca.crt").native() + ": " + checked.error().message};
  }
  return os::replace_file(folder_ / "ca.crt", bundle, 0644);
}

TrustDir::State TrustDir::sync() {
  std::error_code shows_below;
  fs::create_directories(folder_, shows_below);
  const auto token = os::replace_symlink(folder_ / "token", source_ / "token");
  const auto name_space = os::replace_symlink(folder_ / "namespace", source_ / "namespace");
  const auto bundle = write_bundle();

  State state{.usable = token.has_value(), .trusts_gate = bundle.has_value()};
  if (!bundle) {
    const auto present = os::read_file(folder_ / "ca.crt");
    state.trusts_gate = present && present->find(gate_ca_) != std::string::npos;
    // A symlink fits on a full disk. With the cluster's CA alone, Patroni works through the relay.
    if (!state.trusts_gate && !os::replace_symlink(folder_ / "ca.crt", source_ / "ca.crt"))
      state.usable &= present.has_value();
  }

  for (const auto* step : {&token, &name_space, &bundle}) {
    if (*step) continue;
    trouble_.report("the trust dir is not up to date: " + step->error().message);
    return state;
  }
  trouble_.clear("the trust dir is up to date again");
  return state;
}

}  // namespace hush::supervisor
