#include "tools/rollout/storage.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <vector>

#include <fmt/core.h>

#include "base/text.hpp"
#include "injector/inject/container.hpp"
#include "tools/cluster/successor.hpp"

namespace hush::rollout {
namespace {

using Fate = Storage::Fate;

constexpr auto kLastingVolumes =
    std::to_array<std::string_view>({"persistentVolumeClaim", "nfs", "iscsi", "fc", "awsElasticBlockStore",
                                     "gcePersistentDisk", "azureDisk", "azureFile"});

// Where a path in Patroni's container really is. The volume is null for the container's own file system.
struct Place {
  json::value volume;
  std::string inside;

  bool operator==(const Place&) const = default;
};

JsonView mounts_of(JsonView pod, const LocalConfig& local) {
  return pod["spec"]["containers"].find("name", local.container)["volumeMounts"];
}

Place locate(JsonView pod, const LocalConfig& local, const std::string& path) {
  json::array mounts;
  for (const JsonView mount : mounts_of(pod, local).items()) {
    const std::string folder = mount["subPath"].str() + local.expand(mount["subPathExpr"].text());
    mounts.push_back(
        {{"name", mount["name"].text()}, {"mountPath", mount["mountPath"].text()}, {"subPath", folder}});
  }
  const json::value container = json::object{{"volumeMounts", mounts}};
  const auto found = inject::find_mounted(container, std::filesystem::path(path).lexically_normal().string());
  if (!found) return {};
  return {pod["spec"]["volumes"].find("name", found->mount["name"].text()).copy(), found->inside};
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

// `what` is like "its WAL directory".
Storage fate_of(const Member& member, std::string_view what, const std::string& path) {
  const auto says = [&](Fate fate, std::string_view text) {
    return Storage{fate, fmt::format("{} {} {}", what, path, text)};
  };
  if (!path.starts_with('/') || path.find('$') != std::string::npos)
    return says(Fate::unknown, "is not a plain absolute path");
  const Place place = locate(member.pod, member.local, path);
  const JsonView volume = place.volume;
  const std::string on = "is on the volume " + volume["name"].str();
  if (!volume.exists()) return says(Fate::lost, "is on no volume");
  if (volume["emptyDir"].exists() || volume["ephemeral"].exists())
    return says(Fate::lost, on + ", which ends with the pod");

  const json::value next = cluster::successor_of(member.stateful_set, member.name);
  const Place next_place = locate(next, member.local, path);
  // A mount that a webhook adds is in no template.
  if (place.inside.find('$') != std::string::npos ||
      (next_place != place && (member.is_outdated() || !next_place.volume.is_null())))
    return says(Fate::unknown, "would be somewhere else in the next pod");
  if (volume["hostPath"].exists()) {
    return is_tied_to_one_node(JsonView(next)["spec"])
               ? Storage()
               : says(Fate::unknown, "is on this node's disk, and the next pod may get another node");
  }
  const bool lasts =
      std::ranges::any_of(kLastingVolumes, [&](std::string_view kind) { return volume[kind].exists(); });
  return lasts ? Storage() : says(Fate::unknown, on + ", which may end with the pod");
}

std::string stated(const Member& member, std::string_view annotation) {
  const JsonView on_pod = JsonView(member.pod).annotation(annotation);
  return std::string(
      trim((on_pod.exists() ? on_pod : JsonView(member.stateful_set).annotation(annotation)).text()));
}

std::string how_to_state(const Member& member, std::string_view annotation) {
  const JsonView set = member.stateful_set;
  return fmt::format("state it with `kubectl -n {} annotate --overwrite statefulset {} {}=PATH`",
                     set.namespace_name(), set.name(), annotation);
}

bool is_spilo(const LocalConfig& local) {
  return local.preset == "spilo" || local.preset == "cybertec";
}

// As Patroni finds it, or "". PGDATA means nothing to Patroni itself.
std::string configured_data_dir(const LocalConfig& local) {
  std::string in_file = JsonView(local.settings)["postgresql"]["data_dir"].str();
  // Spilo keeps Patroni's variables from it, and its image sets PGDATA without regard to the pod's PGROOT.
  const std::string variable = is_spilo(local) ? "PGDATA" : "PATRONI_POSTGRESQL_DATA_DIR";
  if (is_spilo(local) && !in_file.empty()) return in_file;
  if (local.variables.contains(variable)) return local.variable(variable);
  if (is_spilo(local)) return "/home/postgres/pgdata/pgroot/data";
  if (!local.complete) return "";
  return in_file;
}

// The options of initdb and pg_basebackup that make pg_wal a link. Patroni takes a list or a map of them.
std::vector<std::string> configured_wal_dirs(const Cluster& cluster, const LocalConfig& local) {
  std::vector<std::string> found;
  const JsonView settings = local.settings;
  for (const JsonView options : {settings["bootstrap"]["initdb"], settings["postgresql"]["basebackup"],
                                 JsonView(cluster.config)["postgresql"]["basebackup"]}) {
    std::vector<JsonView> maps(options.items().begin(), options.items().end());
    maps.push_back(options);
    for (const JsonView map : maps) {
      for (const char* key : {"waldir", "xlogdir"}) {
        if (map[key].exists()) found.push_back(map[key].str());
      }
      if (map.text().starts_with("waldir=")) found.emplace_back(split(map.text(), '=')[1]);
    }
  }
  return found;
}

// A script may have linked to such a mount, which no configuration shows.
bool is_named_for_data(JsonView mount) {
  std::string name = mount["name"].str() + ' ' + mount["mountPath"].str();
  for (const std::string_view other : {"wal-g", "wal-e", "walg", "wallet"}) {
    for (auto at = name.find(other); at != std::string::npos; at = name.find(other))
      name.erase(at, other.size());
  }
  return !mount["readOnly"].is_true() &&
         std::ranges::any_of(std::array{"wal", "xlog", "tablespace", "tblspc"},
                             [&](const char* word) { return name.find(word) != std::string::npos; });
}

// What PostgreSQL needs besides the data directory itself: its WAL, and whatever is mounted inside it.
Storage fate_of_the_rest(const Cluster& cluster, const Member& member, const std::string& data_dir) {
  const std::string stated_wal = stated(member, kWalDirAnnotation);
  std::vector<std::string> wal_dirs = configured_wal_dirs(cluster, member.local);
  if (!stated_wal.empty()) wal_dirs.push_back(stated_wal);
  for (const std::string& path : wal_dirs) {
    if (Storage wal = fate_of(member, "its WAL directory", path); wal.fate != Fate::kept)
      return {std::min(wal.fate, Fate::partly_lost), wal.why};
  }
  for (const JsonView mount : mounts_of(member.pod, member.local).items()) {
    const std::string path = inject::normal_path(mount["mountPath"].text());
    const std::string inside = path.starts_with(inject::normal_path(data_dir) + '/')
                                   ? std::filesystem::path(path).filename().string()
                                   : "";
    const bool is_part =
        inside == "pg_wal" || inside == "pg_xlog" || inside == "base" || inside == "pg_tblspc";
    if (!is_part && !(stated_wal.empty() && is_named_for_data(mount))) continue;
    const Storage part = fate_of(member, "the directory", path);
    if (part.fate == Fate::kept) continue;
    if (is_part) return {std::min(part.fate, Fate::partly_lost), part.why};
    return {Fate::unknown, part.why + ", and may hold WAL or tables",
            "if its WAL is elsewhere, " + how_to_state(member, kWalDirAnnotation)};
  }
  // The operators keep WAL in the data directory, or on a volume that is named for it.
  const bool has_operator = !member.local.preset.empty() && member.local.preset != "patroni";
  if (member.local.complete || has_operator || !wal_dirs.empty() ||
      !stated(member, kDataDirAnnotation).empty())
    return {};
  return {Fate::unknown, "its pod does not show where its WAL is", how_to_state(member, kWalDirAnnotation)};
}

}  // namespace

Storage storage_of(const Cluster& cluster, const Member& member) {
  const LocalConfig& local = member.local;
  if (local.container.empty()) {
    return {Fate::unknown, "its pod does not show which container runs Patroni",
            "name it in the pod's annotation patroni-hush/container"};
  }
  const std::string by_user = stated(member, kDataDirAnnotation);
  std::string configured = configured_data_dir(local);
  if (!configured.starts_with('/') || configured.find('$') != std::string::npos) configured.clear();
  if (by_user.empty() && configured.empty())
    return {Fate::unknown, "its pod does not show where its data directory is",
            how_to_state(member, kDataDirAnnotation)};
  // Both must last, so that an annotation that has gone out of date destroys nothing.
  for (const std::string& path : {configured, by_user}) {
    if (Storage data = path.empty() ? Storage() : fate_of(member, "its data directory", path);
        data.fate != Fate::kept)
      return data;
  }
  return fate_of_the_rest(cluster, member, configured.empty() ? by_user : configured);
}

}  // namespace hush::rollout
