#include "injector/inject/inject.hpp"

#include <algorithm>
#include <iterator>

#include "base/names.hpp"
#include "injector/inject/container.hpp"
#include "injector/inject/route.hpp"
#include "injector/inject/sidecar.hpp"

namespace hush::inject {
namespace {

bool says(JsonView pod, std::string_view where, bool word) {
  // Without quotes it is a boolean. The API server would refuse that, but the intent is plain.
  const json::value& value = pod["metadata"][where][kInjectKey].value();
  return value == (word ? "true" : "false") || value == word;
}

// Ours, followed by what others have added to an earlier injection.
template <typename Predicate>
void keep_foreign(json::value& fresh, const json::value& earlier, std::string_view list, std::string_view key,
                  Predicate is_injected) {
  json::array& items = ensure_list(fresh, list);
  for (const json::value& item : JsonView(earlier)[list].items()) {
    const std::string_view name = JsonView(item)[key].text();
    if (!is_injected(name) && find_item(items, key, name) == nullptr) items.push_back(item);
  }
}

json::value merge_container(const json::value& earlier, json::value fresh) {
  keep_foreign(fresh, earlier, "env", "name", [](std::string_view name) {
    return name.starts_with("HUSH_") || name == "PGUSER" || name == "PGPASSWORD";
  });
  keep_foreign(fresh, earlier, "volumeMounts", "mountPath",
               [](std::string_view path) { return path.starts_with("/run/patroni-hush/"); });
  json::value merged = earlier;
  overlay(merged, fresh);
  return merged;
}

void add_containers(json::value& spec, json::array fresh) {
  json::array& containers = ensure_list(spec, "initContainers");
  for (json::value& container : fresh) {
    if (const json::value* earlier = find_item(containers, "name", JsonView(container)["name"].text()))
      container = merge_container(*earlier, container);
  }
  // Last, so that no other init container waits for them or finds the gate half ready.
  remove_items(containers, is_ours);
  std::ranges::move(fresh, std::back_inserter(containers));
}

// Patroni finds the trust dir where it looks for its service account, and the real one where the links lead.
void mount_trust_dir(json::value& patroni, const Plan& plan) {
  const json::value trust = {{"name", kTrustVolume}, {"mountPath", kStandardAccountDir}, {"readOnly", true}};
  json::array& mounts = ensure_list(patroni, "volumeMounts");
  for (json::value& mount : mounts) {
    if (normal_path(JsonView(mount)["mountPath"].text()) == normal_path(kStandardAccountDir)) mount = trust;
  }
  put_item(mounts, "mountPath", trust);
  put_item(mounts, "mountPath", plan.token_mount);
}

void add_agent(json::value& pod, const Plan& plan) {
  json::value& metadata = ensure_object(pod, {"metadata"});
  set(ensure_object(metadata, {"labels"}), kAgentLabel, "true");
  json::value& annotations = ensure_object(metadata, {"annotations"});
  annotations.get_object().erase(kSkippedAnnotation);
  set(annotations, kInjectedAnnotation, json::string(plan.preset.name));
  // Patroni's own address for the API is about to be overwritten, and a second injection needs it.
  if (plan.upstream != plan.config.api) {
    set(annotations, kUpstreamAnnotation, json::string(net::to_string(plan.upstream)));
  }

  json::value& spec = pod.at("spec");
  Sidecar sidecar = make_sidecar(spec, plan);
  add_containers(spec, std::move(sidecar.containers));
  for (const json::value& volume : sidecar.volumes) put_volume(spec, volume);
  for (const std::string& secret : plan.config.image_pull_secrets) {
    put_item(ensure_list(spec, "imagePullSecrets"), "name", json::object{{"name", secret}});
  }
  json::value& patroni = *find_item(ensure_list(spec, "containers"), "name", plan.patroni["name"].text());
  mount_trust_dir(patroni, plan);
  route_through_gate(pod, plan.patroni["name"].text(), plan.config.api);
}

Outcome leave_alone(json::value pod, const Skip& skip) {
  try {
    set(ensure_object(pod, {"metadata", "annotations"}), kSkippedAnnotation, json::string(skip.text()));
  } catch (const Failure&) {
    // There is no place for the annotation. The caller still has the reason.
    return {std::move(pod), {}, skip};
  }
  return {std::move(pod), {}, skip};
}

}  // namespace

Outcome inject(const json::value& pod, const Config& config, Stage stage) {
  try {
    const auto decision = make_plan(pod, config, stage);
    if (const Skip* skip = std::get_if<Skip>(&decision)) return leave_alone(pod, *skip);
    const Plan& plan = std::get<Plan>(decision);
    Outcome outcome{pod, plan.preset.name, std::nullopt};
    add_agent(outcome.pod, plan);
    return outcome;
  } catch (const Failure& error) {
    return leave_alone(pod, Skip{SkipReason::malformed, error.what()});
  }
}

json::value keep_as_sidecars(json::value pod) {
  json::error_code absent;
  json::value* containers = pod.find_pointer("/spec/initContainers", absent);
  if (containers == nullptr || !containers->is_array()) return pod;
  for (json::value& container : containers->get_array()) {
    if (is_ours(container)) set(container, "restartPolicy", "Always");
  }
  return pod;
}

bool opted_out(const json::value& pod) {
  return says(pod, "labels", false) || says(pod, "annotations", false);
}

bool opted_in(const json::value& pod, std::string_view namespace_label) {
  if (opted_out(pod) || namespace_label == "false") return false;
  return says(pod, "labels", true) || namespace_label == "true" ||
         (namespace_label == "annotated" && says(pod, "annotations", true));
}

}  // namespace hush::inject
