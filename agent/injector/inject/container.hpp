#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/documents/fields.hpp"

// The containers and volumes of a pod spec.
namespace hush::inject {

// Whether it has the name of the agent or the spare.
bool is_ours(const json::value& container);

// Init containers and regular ones, without the agent and the spare.
std::vector<const json::value*> other_containers(const json::value& spec);

// The literal value of a variable; empty if it is unset or comes from a reference.
std::string_view literal_variable(const json::value& container, std::string_view name);

// Whether a variable is set to something. A `*` at the end of the pattern stands for any rest.
bool has_variable(const json::value& container, std::string_view pattern);

// One spelling for a path: no doubled or final slash, and /run for /var/run, which links to it.
std::string normal_path(std::string_view path);

struct MountedPath {
  const json::value* mount;
  // From the root of the volume; empty for the root itself.
  std::string inside;
};

// The volume that holds `path` in this container, if any does.
std::optional<MountedPath> find_mounted(const json::value& container, std::string_view path);

// The mount at exactly this path, or null.
const json::value* mount_at(const json::value& container, std::string_view path);

// Adds a volume, or brings the one of that name up to date.
void put_volume(json::value& spec, const json::value& volume);

}  // namespace hush::inject
