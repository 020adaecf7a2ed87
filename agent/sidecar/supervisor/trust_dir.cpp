#include "sidecar/supervisor/trust_dir.hpp"

#include "base/files.hpp"
#include "base/text.hpp"
#include "net/tls.hpp"
#include "sidecar/supervisor/in_child.hpp"

namespace hush::supervisor {

namespace fs = std::filesystem;

TrustDir::TrustDir(fs::path folder, const fs::path& service_account_dir, std::string gate_ca)
    : folder_(std::move(folder)), source_(fs::absolute(service_account_dir)), gate_ca_(std::move(gate_ca)) {}

Result<> TrustDir::write_bundle() const {
  const auto cluster_ca = os::read_file(source_ / "ca.crt");
  if (!cluster_ca) return cluster_ca.error();
  const auto bundle = std::string(trim(*cluster_ca)) + "\n" + gate_ca_;
  if (const auto present = os::read_file(folder_ / "ca.crt"); present && *present == bundle) return {};
  const auto check = [&] { return net::check_certificates(*cluster_ca).map([] { return std::string(); }); };
  if (const auto checked = in_child(check); !checked) {
    return Error{(source_ / "ca.crt").native() + ": " + checked.error().message};
  }
  return os::replace_file(folder_ / "ca.crt", bundle, 0644);
}

// The kubelet's own entries begin with two dots. Only links into the real folder are ever removed.
Result<> TrustDir::link_other_files() const {
  const auto names_in = [](const fs::path& folder) {
    std::vector<std::string> names;
    std::error_code failed;
    for (fs::directory_iterator entry(folder, failed), end; !failed && entry != end;
         entry.increment(failed)) {
      auto name = entry->path().filename().native();
      if (!name.starts_with("..") && name != "ca.crt" && name != "token") names.push_back(std::move(name));
    }
    return names;
  };
  Result<> outcome;
  for (const auto& name : names_in(source_)) {
    if (auto linked = os::replace_symlink(folder_ / name, source_ / name); !linked)
      outcome = std::move(linked);
  }
  for (const auto& name : names_in(folder_)) {
    std::error_code ignored;
    if (fs::read_symlink(folder_ / name, ignored) == source_ / name &&
        fs::symlink_status(source_ / name, ignored).type() == fs::file_type::not_found) {
      fs::remove(folder_ / name, ignored);
    }
  }
  return outcome;
}

TrustDir::State TrustDir::sync() {
  std::error_code shows_below;
  fs::create_directories(folder_, shows_below);
  const auto token = os::replace_symlink(folder_ / "token", source_ / "token");
  const auto bundle = write_bundle();

  State state{.usable = token.has_value(), .trusts_gate = bundle.has_value()};
  if (!bundle) {
    const auto present = os::read_file(folder_ / "ca.crt");
    state.trusts_gate = present && present->find(gate_ca_) != std::string::npos;
    // A symlink fits on a full disk. With the cluster's CA alone, Patroni works through the relay.
    if (!state.trusts_gate && !os::replace_symlink(folder_ / "ca.crt", source_ / "ca.crt"))
      state.usable &= present.has_value();
  }

  const auto others = link_other_files();
  for (const auto* step : {&token, &bundle, &others}) {
    if (*step) continue;
    trouble_.report("the trust dir is not up to date: " + step->error().message);
    return state;
  }
  trouble_.clear("the trust dir is up to date again");
  return state;
}

}  // namespace hush::supervisor
