#include "injector/inject/container.hpp"

#include "base/names.hpp"

namespace hush::inject {

JsonView find_variable(JsonView container, std::string_view name) {
  JsonView found;
  for (const JsonView variable : container["env"].items()) {
    if (variable["name"].text() == name) found = variable;
  }
  return found;
}

bool is_our_sidecar(JsonView container) {
  const std::string_view name = container["name"].text();
  return name == kSidecar || name == kSpare;
}

bool is_ours(JsonView container) {
  return is_our_sidecar(container) || container["name"].text() == kWait;
}

std::vector<JsonView> other_containers(JsonView spec) {
  std::vector<JsonView> found;
  for (const JsonView container : spec["initContainers"].items()) {
    if (!is_ours(container)) found.push_back(container);
  }
  for (const JsonView container : spec["containers"].items()) found.push_back(container);
  return found;
}

std::string_view literal_variable(JsonView container, std::string_view name) {
  return find_variable(container, name)["value"].text();
}

bool has_variable(JsonView container, std::string_view pattern) {
  const auto is_set = [](JsonView variable) {
    return (variable["value"].exists() && variable["value"].value() != "") || variable["valueFrom"].exists();
  };
  if (!pattern.ends_with('*')) return is_set(find_variable(container, pattern));
  pattern.remove_suffix(1);
  return std::ranges::any_of(container["env"].items(), [&](JsonView variable) {
    return variable["name"].text().starts_with(pattern) && is_set(variable);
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

std::optional<MountedPath> find_mounted(JsonView container, std::string_view path) {
  const std::string wanted = normal_path(path);
  JsonView deepest;
  std::size_t depth = 0;
  for (const JsonView mount : container["volumeMounts"].items()) {
    const std::string point = normal_path(mount["mountPath"].text());
    if (point.size() >= depth && (wanted + '/').starts_with(point + '/')) {
      deepest = mount;
      depth = point.size();
    }
  }
  // A subPathExpr depends on that container's variables, so nobody else can follow it.
  if (!deepest.exists() || deepest["subPathExpr"].exists()) return std::nullopt;
  std::string inside = deepest["subPath"].str() + wanted.substr(depth);
  if (inside.starts_with('/')) inside.erase(0, 1);
  return MountedPath{deepest, inside};
}

JsonView mount_at(JsonView container, std::string_view path) {
  const std::string wanted = normal_path(path);
  for (const JsonView mount : container["volumeMounts"].items()) {
    if (normal_path(mount["mountPath"].text()) == wanted) return mount;
  }
  return {};
}

void put_mount(json::value& container, const json::value& mount) {
  const JsonView wanted = mount;
  const std::string path = normal_path(wanted["mountPath"].text());
  json::array& mounts = ensure_list(container, "volumeMounts");
  for (json::value& each : mounts) {
    const JsonView earlier = each;
    if (normal_path(earlier["mountPath"].text()) != path) continue;
    if (earlier["name"].text() != wanted["name"].text()) each = mount;
  }
  if (find_item(mounts, "mountPath", wanted["mountPath"].text()) == nullptr) mounts.push_back(mount);
}

void put_volume(json::value& spec, const json::value& volume) {
  const auto is_empty_dir = [](JsonView each) { return each["emptyDir"].exists(); };
  json::array& volumes = ensure_list(spec, "volumes");
  json::value* earlier = find_item(volumes, "name", JsonView(volume)["name"].text());
  // The API server makes an emptyDir of a volume that has lost its source, and a volume can have only one.
  if (earlier != nullptr && is_empty_dir(*earlier) == is_empty_dir(volume)) {
    overlay(*earlier, volume);
  } else {
    put_item(volumes, "name", volume);
  }
}

}  // namespace hush::inject
