#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "base/files.hpp"

// The state dir: what the agent and the spare remember across their restarts.
namespace hush::state {

inline constexpr std::string_view kPeerKey = "peer.pem";
inline constexpr std::string_view kSpareSocket = "spare.sock";
// Until when the worker counts as alive, in milliseconds of the monotonic clock.
inline constexpr std::string_view kWorkerPulse = "worker-pulse";

// Marks are empty files.
inline constexpr std::string_view kOff = "off";              // the port is to stay closed
inline constexpr std::string_view kUntrusted = "untrusted";  // Patroni has rejected the gate's certificate
inline constexpr std::string_view kBypass = "bypass-api-service";  // Patroni has asked for the API servers
inline constexpr std::string_view kPublished = "published";        // the status has been published once

inline std::string gate_key(std::string_view gate_ip) {
  return std::string("gate-").append(gate_ip).append(".pem");
}

// The agent can do without any of the files, so a failure is only logged, and a damaged file is removed.
// With an empty path nothing is remembered.
class Dir {
 public:
  explicit Dir(std::filesystem::path path) : path_(std::move(path)) {}

  // Returns nothing unless `name` is a small regular file.
  std::optional<std::string> read(std::string_view name) const;
  void write(std::string_view name, std::string_view content) const;
  // An empty file, for a writer that must not depend on opening it again.
  os::Descriptor create(std::string_view name) const;
  // Removes a file that its reader has found to be damaged.
  void discard(std::string_view name, std::string_view fault) const;

  bool marked(std::string_view name) const;
  void mark(std::string_view name, bool set = true) const;

  // Removes any folder that would keep a new file or socket from taking that name.
  void make_room_for(std::string_view name) const;

 private:
  std::filesystem::path path_;
};

}  // namespace hush::state
