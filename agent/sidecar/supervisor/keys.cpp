#include "sidecar/supervisor/keys.hpp"

#include <cstdlib>

#include "base/files.hpp"
#include "base/log.hpp"
#include "sidecar/relay/config.hpp"

namespace hush::supervisor {
namespace {

// A file holds a certificate, its key and, for the gate, the CA after a blank line.
constexpr std::string_view kBeforeCa = "\n\n";

std::optional<net::Issued> load(const std::filesystem::path& file) {
  const auto content = os::read_file(file);
  if (!content) return std::nullopt;
  const auto split = content->find(kBeforeCa);
  const auto own = content->substr(0, split) + "\n";
  net::Issued keys{split == std::string::npos ? "" : content->substr(split + kBeforeCa.size()), {own, own}};
  if (!net::TlsContext::server(keys.server)) return std::nullopt;
  return keys;
}

void keep(const std::filesystem::path& file, const net::Issued& keys) {
  const auto content = keys.server.certificate + keys.server.key + (keys.ca.empty() ? "" : "\n" + keys.ca);
  if (const auto written = os::replace_file(file, content, 0600); !written) {
    log::warn("{}; a restarted agent will make new keys", written.error().message);
  }
}

}  // namespace

StateDir::StateDir(std::filesystem::path& path) {
  std::error_code failed;
  if (!path.empty()) {
    std::filesystem::create_directories(path, failed);  // a failure shows when the keys are written
    return;
  }
  auto pattern = (std::filesystem::temp_directory_path(failed) / "patroni-hush-XXXXXX").native();
  if (!failed && ::mkdtemp(pattern.data()) != nullptr) path = temporary_ = pattern;
}

StateDir::~StateDir() {
  std::error_code ignored;
  if (!temporary_.empty()) std::filesystem::remove_all(temporary_, ignored);
}

Result<Keys> load_or_make_keys(const std::filesystem::path& state_dir, const std::string& gate_ip) {
  const bool keeping = !state_dir.empty();
  const auto gate_file = relay::gate_key_file(state_dir, gate_ip);
  const auto peer_file = state_dir / "peer.pem";

  auto gate = keeping ? load(gate_file) : std::nullopt;
  if (!gate || !net::check_certificates(gate->ca)) {
    const auto made = net::issue_server_identity("patroni-hush gate", {"kubernetes", "localhost", gate_ip});
    if (!made) return made.error();
    gate = *made;
    if (keeping) keep(gate_file, *gate);
  }

  auto peer = keeping ? load(peer_file) : std::nullopt;
  if (!peer) {
    const auto made = net::make_self_signed_identity("patroni-hush peer");
    if (!made) return made.error();
    peer = net::Issued{.server = *made};
    if (keeping) keep(peer_file, *peer);
  }
  return Keys{*gate, peer->server};
}

}  // namespace hush::supervisor
