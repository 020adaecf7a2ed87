#include "injector/inject/container.hpp"

#include "base/names.hpp"

namespace hush::inject {

bool is_ours(const json::value& container) {
  const std::string_view name = text_at(container, "name");
  return name == kSidecar || name == kSpare;
}

std::vector<const json::value*> other_containers(const json::value& spec) {
  std::vector<const json::value*> found;
  for (const json::value& container : list_at(spec, "initContainers")) {
    if (!is_ours(container)) found.push_back(&container);
  }
  for (const json::value& container : list_at(spec, "containers")) found.push_back(&container);
  return found;
}

std::string_view literal_variable(const json::value& container, std::string_view name) {
  const json::value* variable = find_item(list_at(container, "env"), "name", name);
  return variable == nullptr ? std::string_view() : text_at(*variable, "value");
}

bool has_variable(const json::value& container, std::string_view pattern) {
  const bool is_prefix = pattern.ends_with('*');
  if (is_prefix) pattern.remove_suffix(1);
  return std::ranges::any_of(list_at(container, "env"), [&](const json::value& variable) {
    const std::string_view name = text_at(variable, "name");
    if (is_prefix ? !name.starts_with(pattern) : name != pattern) return false;
    const json::value* value = field(variable, "value");
    return (value != nullptr && *value != "") || field(variable, "valueFrom") != nullptr;
  });
}

std::string normal_path(std::string_view path) {
  std::string normal = "/";
  for (const char c : path) {
    if (c != '/' || normal.back() != '/') normal += c;
  }
  if (normal.back() != '/') normal += '/';
  if (normal.starts_with("/var/run/")) normal.erase(0, std::string_view("/var").size());
  normal.pop_back();
  return normal;
}

std::optional<MountedPath> find_mounted(const json::value& container, std::string_view path) {
  const std::string wanted = normal_path(path);
  const json::value* deepest = nullptr;
  std::size_t depth = 0;
  for (const json::value& mount : list_at(container, "volumeMounts")) {
    const std::string point = normal_path(text_at(mount, "mountPath"));
    if (point.size() >= depth && (wanted + '/').starts_with(point + '/')) {
      deepest = &mount;
      depth = point.size();
    }
  }
  // A subPathExpr depends on that container's variables, so nobody else can follow it.
  if (deepest == nullptr || field(*deepest, "subPathExpr") != nullptr) return std::nullopt;
  std::string inside = std::string(text_at(*deepest, "subPath")) + wanted.substr(depth);
  if (inside.starts_with('/')) inside.erase(0, 1);
  return MountedPath{deepest, inside};
}

const json::value* mount_at(const json::value& container, std::string_view path) {
  const std::string wanted = normal_path(path);
  for (const json::value& mount : list_at(container, "volumeMounts")) {
    if (normal_path(text_at(mount, "mountPath")) == wanted) return &mount;
  }
  return nullptr;
}

void put_volume(json::value& spec, const json::value& volume) {
  json::array& volumes = ensure_list(spec, "volumes");
  json::value* earlier = find_item(volumes, "name", text_at(volume, "name"));
  // The API server makes an emptyDir of a volume that has lost its source, and a volume can have only one.
  if (earlier != nullptr &&
      (field(*earlier, "emptyDir") == nullptr) == (field(volume, "emptyDir") == nullptr)) {
    overlay(*earlier, volume);
  } else {
    put_item(volumes, "name", volume);
  }
}

}  // namespace hush::inject
