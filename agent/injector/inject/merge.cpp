#include "injector/inject/merge.hpp"

#include <array>

#include "base/names.hpp"
#include "base/text.hpp"
#include "injector/inject/container.hpp"
#include "injector/inject/stamp.hpp"

namespace hush::inject {
namespace {

// The fields that registry mirrors, autoscalers and security policies set.
constexpr auto kSharedFields =
    std::to_array<std::string_view>({"image", "imagePullPolicy", "resources", "securityContext"});

constexpr std::string_view kSafeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";

// What an earlier injection has left on the pod.
struct History {
  Stage stage;
  bool has_present_wiring;
  std::string written;  // the hashes of the shared fields, as the injector set them

  [[nodiscard]] bool wrote(std::string_view hash) const { return written.find(hash) != std::string::npos; }
};

std::string hash_of_field(JsonView container, std::string_view field) {
  return hash_of(json::array{container["name"].copy(), field, container[field].copy()});
}

// A field that nobody else has changed follows the configuration and the pod. In admission a changed one
// always stays. In a manifest it stays until the user asks for another value than last time.
bool keeps_field(JsonView earlier, JsonView fresh, std::string_view field, const History& history) {
  if (!earlier[field].exists() || history.wrote(hash_of_field(earlier, field))) return false;
  return history.stage == Stage::admission || history.wrote(hash_of_field(fresh, field));
}

void merge_variables(json::value& container, JsonView fresh, const History& history) {
  json::array& variables = ensure_list(container, "env");
  if (!history.has_present_wiring) {
    remove_items(variables, [](JsonView variable) {
      const std::string_view name = variable["name"].text();
      return name.starts_with("HUSH_") || name == "PGUSER" || name == "PGPASSWORD";
    });
  }
  for (const JsonView variable : fresh["env"].items()) {
    if (find_item(variables, "name", variable["name"].text()) == nullptr)
      variables.push_back(variable.copy());
  }
  if (variables.empty()) container.as_object().erase("env");
}

void merge_mounts(json::value& container, JsonView fresh, const History& history) {
  if (!history.has_present_wiring) {
    remove_items(ensure_list(container, "volumeMounts"), [&](JsonView mount) {
      const std::string_view path = mount["mountPath"].text();
      return path.starts_with("/run/patroni-hush/") &&
             mount.value() != fresh["volumeMounts"].find("mountPath", path).value();
    });
  }
  for (const json::value& mount : fresh["volumeMounts"].items()) put_mount(container, mount);
}

json::value merge_container(json::value container, JsonView fresh, const History& history) {
  for (const std::string_view field : kSharedFields) {
    if (!keeps_field(container, fresh, field, history)) set(container, field, fresh[field].copy());
  }
  merge_variables(container, fresh, history);
  merge_mounts(container, fresh, history);
  if (is_our_sidecar(fresh)) set(container, "restartPolicy", "Always");

  const bool is_stale = !history.has_present_wiring;
  if (is_stale || !JsonView(container)["args"].exists()) set(container, "args", fresh["args"].copy());
  if (is_stale && fresh["ports"].exists()) set(container, "ports", fresh["ports"].copy());
  if (is_stale) container.as_object().erase("lifecycle");
  return container;
}

bool has_volume(JsonView spec, JsonView volume) {
  const JsonView earlier = spec["volumes"].find("name", volume["name"].text());
  return std::ranges::all_of(volume.members(),
                             [&](const auto& member) { return earlier[member.key()].exists(); });
}

// The cluster autoscaler does not remove a node while a pod there has an emptyDir that is not in this list.
void allow_eviction(json::value& annotations) {
  std::string list = JsonView(annotations)[kSafeToEvict].str();
  for (const std::string_view volume : {kTrustVolume, kStateVolume}) {
    const auto listed = split(list, ',');
    if (std::ranges::find(listed, volume) == listed.end())
      list.append(list.empty() ? "" : ",").append(volume);
  }
  set(annotations, kSafeToEvict, json::string(list));
}

}  // namespace

void merge_sidecar(json::value& pod, const Plan& plan, Stage stage) {
  const JsonView view = pod;
  Sidecar sidecar = make_sidecar(view["spec"], plan);
  const Stamp stamp = stamp_of(sidecar, plan);
  const History history{stage, view.annotation(kStampAnnotation).text().starts_with(stamp.wiring),
                        view.annotation(kWrittenAnnotation).str()};
  // AlwaysPullImages does not run again after a webhook's second call, and refuses what it has not seen.
  const bool may_be_last_call = stage == Stage::admission && (view.annotation(kSkippedAnnotation).exists() ||
                                                              view.annotation(kInjectedAnnotation).exists());
  const bool must_pull = may_be_last_call && plan.patroni["imagePullPolicy"].text() == "Always";

  json::value& spec = pod.at("spec");
  json::array& containers = ensure_list(spec, "initContainers");
  std::string written;
  for (json::value& fresh : sidecar.containers) {
    for (const std::string_view field : kSharedFields)
      written.append(written.empty() ? "" : ",").append(hash_of_field(fresh, field));
    if (const json::value* earlier = find_item(containers, "name", JsonView(fresh)["name"].text())) {
      fresh = merge_container(*earlier, fresh, history);
    } else if (must_pull) {
      set(fresh, "imagePullPolicy", "Always");
    }
  }
  const bool has_our_image =
      JsonView(*find_item(sidecar.containers, "name", kSidecar))["image"].text() == plan.config.image;
  // Last, so that no other init container waits for them or finds the gate half ready.
  remove_items(containers, is_ours);
  containers.insert(containers.end(), sidecar.containers.begin(), sidecar.containers.end());

  for (const json::value& volume : sidecar.volumes) {
    if (!history.has_present_wiring || !has_volume(spec, volume)) put_volume(spec, volume);
  }
  for (const std::string& secret : plan.config.image_pull_secrets) {
    if (!history.has_present_wiring)
      put_item(ensure_list(spec, "imagePullSecrets"), "name", json::object{{"name", secret}});
  }

  json::value& annotations = ensure_object(pod, {"metadata", "annotations"});
  set(annotations, kStampAnnotation, json::string(stamp.text()));
  set(annotations, kWrittenAnnotation, json::string(written));
  if (has_our_image) set(annotations, kRequestedImageAnnotation, json::string(plan.config.image));
  allow_eviction(annotations);
}

}  // namespace hush::inject
