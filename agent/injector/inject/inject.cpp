#include "injector/inject/inject.hpp"

#include "base/names.hpp"
#include "injector/inject/container.hpp"
#include "injector/inject/merge.hpp"
#include "injector/inject/route.hpp"

namespace hush::inject {
namespace {

bool says(JsonView pod, std::string_view where, bool word) {
  // Without quotes it is a boolean. The API server would refuse that, but the intent is plain.
  const json::value& value = pod["metadata"][where][kInjectKey].value();
  return value == (word ? "true" : "false") || value == word;
}

void add_agent(json::value& pod, const Plan& plan, Stage stage) {
  merge_sidecar(pod, plan, stage);

  json::value& metadata = ensure_object(pod, {"metadata"});
  set(ensure_object(metadata, {"labels"}), kAgentLabel, "true");
  json::value& annotations = ensure_object(metadata, {"annotations"});
  annotations.get_object().erase(kSkippedAnnotation);
  set(annotations, kInjectedAnnotation, json::string(plan.preset.name));
  set(annotations, kSettingsAnnotation, json::string(settings_text(plan.config.agent)));
  // Patroni's own address for the API is about to be overwritten, and a second injection needs it.
  if (plan.upstream != plan.config.api) {
    set(annotations, kUpstreamAnnotation, json::string(net::to_string(plan.upstream)));
  }

  // Patroni finds the trust dir where it looks for its service account, and the real one where the links
  // lead.
  const std::string_view name = plan.patroni["name"].text();
  json::value& patroni = *find_item(ensure_list(pod.at("spec"), "containers"), "name", name);
  put_mount(patroni, {{"name", kTrustVolume}, {"mountPath", kStandardAccountDir}, {"readOnly", true}});
  put_mount(patroni, plan.token_mount);
  route_through_gate(pod, name, plan.config.api);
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
    add_agent(outcome.pod, plan, stage);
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
    if (is_our_sidecar(container)) set(container, "restartPolicy", "Always");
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
