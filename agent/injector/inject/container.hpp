#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_edit.hpp"

// The containers and volumes of a pod spec.
namespace hush::inject {

constexpr std::uint16_t kPostgresPort = 5432;

// Whether it has the name of the agent or the spare.
bool is_our_sidecar(JsonView container);
// The same, or of the init container that waits for them.
bool is_ours(JsonView container);

// Init containers and regular ones, without ours.
std::vector<JsonView> other_containers(JsonView spec);

// If two variables have the same name, the kubelet uses the last.
JsonView find_variable(JsonView container, std::string_view name);

// The literal value of a variable; empty if it is unset or comes from a reference.
std::string_view literal_variable(JsonView container, std::string_view name);

// Whether a variable is set to something. A trailing `*` in the pattern matches any suffix.
bool has_variable(JsonView container, std::string_view pattern);

// One spelling for a path: no doubled or final slash, and /run for /var/run, which links to it.
std::string normal_path(std::string_view path);

struct MountedPath {
  JsonView mount;
  // From the root of the volume; empty for the root itself.
  std::string inside;
};

// The volume that holds `path` in this container, if any does.
std::optional<MountedPath> find_mounted(JsonView container, std::string_view path);

// The mount at exactly this path, if there is one.
JsonView mount_at(JsonView container, std::string_view path);

// Adds a mount in place of any other volume's at that path. A mount of the same volume is left as it is.
void put_mount(json::value& container, const json::value& mount);

// Adds a volume, or brings the one of that name up to date.
void put_volume(json::value& spec, const json::value& volume);

}  // namespace hush::inject
