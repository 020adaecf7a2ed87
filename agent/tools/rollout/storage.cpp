#include "tools/rollout/storage.hpp"

#include <algorithm>
#include <array>
#include <filesystem>

#include <fmt/core.h>

#include "base/text.hpp"
#include "injector/inject/container.hpp"
#include "tools/snapshot/objects.hpp"

namespace hush::rollout {
namespace {

using Fate = Storage::Fate;

constexpr auto kLastingVolumes =
    std::to_array<std::string_view>({"persistentVolumeClaim", "nfs", "iscsi", "fc", "awsElasticBlockStore",
                                     "gcePersistentDisk", "azureDisk", "azureFile"});
// Spilo's image sets it, without regard to the pod's PGROOT.
constexpr std::string_view kSpiloData = "/home/postgres/pgdata/pgroot/data";

// Where a path in Patroni's container really is. The volume is null for the container's own file system.
struct Place {
  json::value volume;
  std::string inside;  // a subPathExpr is left as it is written

  bool operator==(const Place&) const = default;
};

Place locate(JsonView pod, const Member& member, const std::string& path) {
  json::array mounts;
  for (const JsonView mount : snapshot::container_of(pod, member.pod->patroni.name)["volumeMounts"].items()) {
    mounts.push_back({{"name", mount["name"].text()},
                      {"mountPath", mount["mountPath"].text()},
                      {"subPath", mount["subPath"].str() + mount["subPathExpr"].str()}});
  }
  const json::value container = json::object{{"volumeMounts", mounts}};
  const auto found = inject::find_mounted(container, std::filesystem::path(path).lexically_normal().string());
  if (!found) return {};
  return {pod["spec"]["volumes"].find("name", found->mount["name"].text()).copy(), found->inside};
}

// Whether the variables in a subPathExpr are sure to be the same in the next pod.
bool is_stable(std::string_view folder, JsonView container) {
  for (auto at = folder.find("$("); at != std::string_view::npos; at = folder.find("$(", at + 1)) {
    const JsonView variable =
        container["env"].find("name", folder.substr(at + 2, folder.find(')', at) - at - 2));
    const std::string_view field = variable["valueFrom"]["fieldRef"]["fieldPath"].text();
    const bool literal = variable["value"].exists() && variable["value"].text().find('$') == field.npos;
    if (!literal && field != "metadata.name" && field != "metadata.namespace") return false;
  }
  return true;
}

bool is_tied_to_one_node(JsonView spec) {
  constexpr std::string_view kHostname = "kubernetes.io/hostname";
  const auto terms =
      spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"]
          .items();
  const JsonView rule =
      terms.size() == 1 ? JsonView(terms.front())["matchExpressions"].find("key", kHostname) : JsonView();
  return spec["nodeName"].exists() || spec["nodeSelector"][kHostname].exists() ||
         (rule["operator"].text() == "In" && rule["values"].items().size() == 1);
}

// `what` is like "its data directory".
Storage fate_of(const Member& member, const Manifests& manifests, std::string_view what,
                const std::string& path) {
  const auto says = [&](Fate fate, std::string_view text) {
    return Storage{fate, fmt::format("{} {} {}", what, path, text)};
  };
  if (!path.starts_with('/') || path.find('$') != std::string::npos)
    return says(Fate::unknown, "is not a plain absolute path");
  const Place place = locate(manifests.pod, member, path);
  const JsonView volume = place.volume;
  const std::string on = "is on the volume " + volume["name"].str();
  if (!volume.exists()) return says(Fate::lost, "is on no volume");
  if (volume["emptyDir"].exists() || volume["ephemeral"].exists())
    return says(Fate::lost, on + ", which ends with the pod");

  // A mount that a webhook adds is in no template.
  const Place next = locate(manifests.next, member, path);
  if (!is_stable(place.inside, snapshot::container_of(manifests.pod, member.pod->patroni.name)) ||
      (next != place && ((member.set && member.set->outdated) || !next.volume.is_null())))
    return says(Fate::unknown, "would be somewhere else in the next pod");
  if (volume["hostPath"].exists() && !is_tied_to_one_node(JsonView(manifests.next)["spec"]))
    return says(Fate::unknown, "is on this node's disk, and the next pod may get another node");
  const auto is_of = [&](std::string_view kind) { return volume[kind].exists(); };
  return is_of("hostPath") || std::ranges::any_of(kLastingVolumes, is_of)
             ? Storage{Fate::kept}
             : says(Fate::unknown, on + ", which may end with the pod");
}

// For a container that cannot be asked. PGDATA means nothing to Patroni itself, but the operators go by it.
void add_stated_directories(const Member& member, const Manifests& manifests, database::Server& server) {
  const auto add = [&](std::string_view annotation, std::vector<std::string>& paths) {
    std::string_view path = value_of(member.pod->annotations, annotation);
    if (path.empty()) path = JsonView(manifests.stateful_set).annotation(annotation).text();
    if (!path.empty()) paths.emplace_back(trim(path));
  };
  add(kDataDirAnnotation, server.data_directories);
  add(kWalDirAnnotation, server.other_directories);
  const std::string& preset = member.pod->preset;
  if (!server.data_directories.empty() || preset.empty() || preset == "patroni") return;
  std::string_view path =
      inject::literal_variable(snapshot::container_of(manifests.pod, member.pod->patroni.name), "PGDATA");
  if (path.empty() && (preset == "spilo" || preset == "cybertec")) path = kSpiloData;
  if (!path.empty()) server.data_directories.emplace_back(path);
}

// A container that does not run has lost its own files already. So its data lasts if every volume does that
// could hold any.
bool has_only_lasting_volumes(const Member& member, const Manifests& manifests) {
  const JsonView container = snapshot::container_of(manifests.pod, member.pod->patroni.name);
  return std::ranges::all_of(container["volumeMounts"].items(), [&](JsonView mount) {
    const JsonView volume = JsonView(manifests.pod)["spec"]["volumes"].find("name", mount["name"].text());
    const std::string path = inject::normal_path(mount["mountPath"].text()) + '/';
    const auto is_of = [&](const char* kind) { return volume[kind].exists(); };
    return mount["readOnly"].is_true() || path.starts_with("/dev/") || path.starts_with("/run/") ||
           std::ranges::any_of(std::array{"configMap", "secret", "projected", "downwardAPI"}, is_of) ||
           fate_of(member, manifests, "", path).fate == Fate::kept;
  });
}

}  // namespace

Storage storage_of(const Member& member, const database::Server& server, const Manifests& manifests) {
  database::Server known = server;
  if (known.data_directories.empty()) add_stated_directories(member, manifests, known);
  if (known.data_directories.empty()) {
    if (!member.pod->patroni.running_since && has_only_lasting_volumes(member, manifests))
      return {Fate::kept};
    return {Fate::unknown,
            fmt::format("its data directory is not known ({}); state it with `kubectl -n {} annotate "
                        "--overwrite statefulset {} {}=PATH`",
                        server.why_no_answer, member.pod->name_space, member.pod->stateful_set,
                        kDataDirAnnotation)};
  }
  for (const std::string& path : known.data_directories) {
    if (Storage data = fate_of(member, manifests, "its data directory", path); data.fate != Fate::kept)
      return data;
  }
  for (const std::string& path : known.other_directories) {
    if (Storage part = fate_of(member, manifests, "its WAL or tablespace in", path); part.fate != Fate::kept)
      return {std::min(part.fate, Fate::partly_lost), part.why};
  }
  return {Fate::kept};
}

}  // namespace hush::rollout
