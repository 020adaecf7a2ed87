#include "tools/rollout/local_config.hpp"

#include <algorithm>
#include <vector>

#include "base/documents/documents.hpp"
#include "base/text.hpp"
#include "injector/inject/config.hpp"
#include "injector/inject/container.hpp"
#include "injector/inject/detect.hpp"

namespace hush::rollout {
namespace {

std::optional<inject::Detected> detect_patroni(JsonView pod) {
  static const inject::Config kDefaults = inject::parse_config("", {});
  const auto detection = inject::detect(pod, *kDefaults.presets);
  if (const auto* detected = std::get_if<inject::Detected>(&detection)) return *detected;
  return std::nullopt;
}

// The sources of a projected volume, or else the volume itself, which has the same shape.
std::vector<JsonView> sources_of(JsonView pod, JsonView mount) {
  const JsonView volume = pod["spec"]["volumes"].find("name", mount["name"].text());
  const auto projected = volume["projected"]["sources"].items();
  return projected.empty() ? std::vector{volume} : std::vector<JsonView>(projected.begin(), projected.end());
}

JsonView data_of(const ConfigMaps& config_maps, JsonView reference) {
  const auto found = config_maps.find(reference["name"].str());
  return found == config_maps.end() ? JsonView() : JsonView(found->second)["data"];
}

void read_variables(JsonView pod, JsonView container, const ConfigMaps& config_maps, LocalConfig& local) {
  for (const JsonView source : container["envFrom"].items()) {
    for (const auto& entry : data_of(config_maps, source["configMapRef"]).members())
      local.variables[source["prefix"].str().append(entry.key())] = JsonView(entry.value()).str();
  }
  for (const JsonView variable : container["env"].items()) {
    const JsonView from = variable["valueFrom"];
    const std::string_view field = from["fieldRef"]["fieldPath"].text();
    const JsonView entry =
        data_of(config_maps, from["configMapKeyRef"])[from["configMapKeyRef"]["key"].text()];
    std::optional<std::string> value;
    if (!from.exists()) value = local.expand(variable["value"].text());
    if (field == "metadata.name") value = pod.name();
    if (field == "metadata.namespace") value = pod.namespace_name();
    if (entry.exists()) value = entry.str();
    local.variables[variable["name"].str()] = value;
  }
}

// The file or folder that Patroni is started with, or "" if the pod does not show it.
std::string config_path(JsonView container, const LocalConfig& local) {
  std::string line;
  for (const char* list : {"command", "args"}) {
    for (const JsonView word : container[list].items()) line.append(local.expand(word.text())).append(" ");
  }
  std::ranges::replace_if(
      line, [](char c) { return std::string_view("\t\r\n\"';").find(c) != std::string_view::npos; }, ' ');
  std::string path;
  // With no command, the first argument goes to the image's entrypoint.
  bool follows_patroni = !container["command"].exists();
  for (const std::string_view word : split(line, ' ')) {
    if (word.empty()) continue;
    if (follows_patroni && word.starts_with('/')) path = word;
    const std::string_view program = word.substr(word.rfind('/') + 1);
    follows_patroni = program == "patroni" || program == "patroni.py";
  }
  return path;
}

bool add_settings(std::string_view text, LocalConfig& local) {
  try {
    for (const json::value& document : read_documents(text)) overlay(local.settings, document);
    return true;
  } catch (const Failure&) {
    return false;
  }
}

// Patroni takes one file, or the YAML files in a folder in the order of their names.
void read_files(JsonView pod, const inject::MountedPath& place, const ConfigMaps& config_maps,
                LocalConfig& local) {
  const std::string folder = place.inside.empty() ? "" : place.inside + '/';
  const auto is_read = [&](std::string_view path) {
    return path == place.inside || (path.starts_with(folder) && path.find('/', folder.size()) == path.npos &&
                                    (path.ends_with(".yml") || path.ends_with(".yaml")));
  };
  std::map<std::string, JsonView> files;
  bool hidden = false;
  for (const JsonView source : sources_of(pod, place.mount)) {
    const JsonView data = data_of(config_maps, source["configMap"]);
    const JsonView origin = source["configMap"].exists() ? source["configMap"] : source["secret"];
    for (const JsonView item : origin["items"].items()) files[item["path"].str()] = data[item["key"].text()];
    if (origin["items"].exists()) continue;
    for (const auto& entry : data.members()) files[entry.key()] = entry.value();
    hidden = hidden || (origin.exists() && !data.exists());
  }
  std::erase_if(files, [&](const auto& file) { return !is_read(file.first); });
  local.complete = !files.empty() && (!hidden || files.contains(place.inside));
  for (const auto& [path, text] : files) {
    if (!text.exists() || !add_settings(text.text(), local)) local.complete = false;
  }
}

}  // namespace

std::string LocalConfig::expand(std::string_view text) const {
  std::string result;
  while (!text.empty()) {
    const std::size_t end = text.starts_with("$(") ? text.find(')') : text.npos;
    const auto found =
        end == text.npos ? variables.end() : variables.find(std::string(text.substr(2, end - 2)));
    if (found != variables.end() && found->second) {
      result += *found->second;
      text.remove_prefix(end + 1);
    } else {
      result += text.front();
      text.remove_prefix(text.starts_with("$$") ? 2 : 1);
    }
  }
  return result;
}

std::string LocalConfig::variable(const std::string& name) const {
  const auto found = variables.find(name);
  return found == variables.end() ? "" : found->second.value_or("");
}

std::set<std::string> config_maps_of(JsonView pod) {
  const auto detected = detect_patroni(pod);
  const JsonView container = detected ? detected->container : JsonView();
  std::set<std::string> names;
  for (const JsonView source : container["envFrom"].items())
    names.insert(source["configMapRef"]["name"].str());
  for (const JsonView variable : container["env"].items())
    names.insert(variable["valueFrom"]["configMapKeyRef"]["name"].str());
  for (const JsonView mount : container["volumeMounts"].items()) {
    for (const JsonView source : sources_of(pod, mount)) names.insert(source["configMap"]["name"].str());
  }
  names.erase("");
  names.erase("kube-root-ca.crt");
  return names;
}

LocalConfig read_local_config(JsonView pod, const ConfigMaps& config_maps) {
  const auto detected = detect_patroni(pod);
  // The user's own presets are not known here, but a pod with one container leaves no doubt.
  const auto containers = pod["spec"]["containers"].items();
  if (!detected && containers.size() != 1) return {};
  const JsonView container = detected ? detected->container : JsonView(containers.front());
  LocalConfig local{.container = container["name"].str(),
                    .preset = detected ? detected->preset->name : "",
                    .settings = json::object()};
  read_variables(pod, container, config_maps, local);

  const std::string path = config_path(container, local);
  if (const auto place = path.empty() ? std::nullopt : inject::find_mounted(container, path)) {
    read_files(pod, *place, config_maps, local);
  } else if (const std::string text = local.variable("PATRONI_CONFIGURATION");
             path.empty() && !text.empty()) {
    local.complete = add_settings(text, local);
  }
  // Spilo lays this over a file of its own making.
  add_settings(local.variable("SPILO_CONFIGURATION"), local);
  return local;
}

}  // namespace hush::rollout
