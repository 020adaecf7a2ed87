#include "sidecar/supervisor/keys.hpp"

#include <cstdlib>

#include <unistd.h>

#include "base/text.hpp"
#include "sidecar/state/dir.hpp"
#include "sidecar/supervisor/in_child.hpp"

namespace hush::supervisor {
namespace {

// A file holds a certificate, its key and, for the gate, the CA after a blank line.
constexpr std::string_view kBeforeCa = "\n\n";
constexpr char kBetweenParts = '\0';

// `host` is empty for the peer's key, which has no CA.
std::optional<net::Issued> load(const state::Dir& state, std::string_view name, const std::string& host) {
  const auto content = state.read(name);
  if (!content) return std::nullopt;
  if (content->find(kBetweenParts) != std::string::npos) {
    state.discard(name, "it is not text");
    return std::nullopt;
  }
  const auto split = content->find(kBeforeCa);
  const auto own = content->substr(0, split) + "\n";
  net::Issued keys{split == std::string::npos ? "" : content->substr(split + kBeforeCa.size()), {own, own}};
  const auto checked = host.empty() ? net::check_identity(keys.server) : net::check_issued(keys, host);
  if (checked) return keys;
  state.discard(name, checked.error().message);
  return std::nullopt;
}

void keep(const state::Dir& state, std::string_view name, const net::Issued& keys) {
  state.write(name, keys.server.certificate + keys.server.key + (keys.ca.empty() ? "" : "\n" + keys.ca));
}

Result<std::string> joined_keys(const state::Dir& state, const std::string& gate_ip) {
  auto gate = load(state, state::gate_key(gate_ip), "kubernetes");
  if (!gate) {
    const auto made = net::issue_server_identity("patroni-hush gate", {"kubernetes", "localhost", gate_ip});
    if (!made) return made.error();
    gate = *made;
    keep(state, state::gate_key(gate_ip), *gate);
  }

  auto peer = load(state, state::kPeerKey, "");
  if (!peer) {
    const auto made = net::make_self_signed_identity("patroni-hush peer");
    if (!made) return made.error();
    peer = net::Issued{.server = *made};
    keep(state, state::kPeerKey, *peer);
  }
  return gate->ca + kBetweenParts + gate->server.certificate + kBetweenParts + gate->server.key +
         kBetweenParts + peer->server.certificate + kBetweenParts + peer->server.key;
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
  if (temporary_.empty()) return;
  std::error_code ignored;
  std::filesystem::remove_all(temporary_, ignored);
  ::rmdir(temporary_.c_str());  // remove_all() tries unlink() first, and gives up when Landlock refuses it
}

Result<Keys> load_or_make_keys(const std::filesystem::path& state_dir, const std::string& gate_ip) {
  const auto joined = in_child([&] { return joined_keys(state::Dir(state_dir), gate_ip); });
  if (!joined) return joined.error();
  const auto views = split(*joined, kBetweenParts);
  const std::vector<std::string> parts(views.begin(), views.end());
  return Keys{{parts.at(0), {parts.at(1), parts.at(2)}}, {parts.at(3), parts.at(4)}};
}

}  // namespace hush::supervisor
