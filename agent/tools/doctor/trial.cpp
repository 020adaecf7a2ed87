#include "tools/doctor/trial.hpp"

#include "base/json_edit.hpp"
#include "base/names.hpp"
#include "injector/inject/container.hpp"
#include "tools/cluster/successor.hpp"
#include "tools/doctor/attempt.hpp"

namespace hush::doctor {
namespace {

json::value copy_of(JsonView live) {
  json::value pod = {{"apiVersion", "v1"},
                     {"kind", "Pod"},
                     {"metadata",
                      {{"generateName", live.name() + "-"},
                       {"namespace", live.namespace_name()},
                       {"labels", live["metadata"]["labels"].copy()},
                       {"annotations", live["metadata"]["annotations"].copy()},
                       {"ownerReferences", live["metadata"]["ownerReferences"].copy()}}},
                     {"spec", live["spec"].copy()}};
  // Only somebody who may update an owner's finalizers may block its deletion.
  for (json::value& owner : ensure_list(pod.at("metadata"), "ownerReferences"))
    owner.as_object().erase("blockOwnerDeletion");
  ensure_object(pod, {"spec"}).as_object().erase("nodeName");
  pod.at("spec").as_object().erase("ephemeralContainers");
  return pod;
}

void remove_agent(json::value& pod) {
  remove_items(ensure_list(pod.at("spec"), "initContainers"), inject::is_ours);
  ensure_object(pod, {"metadata", "labels"}).as_object().erase(kAgentLabel);
  json::object& annotations = ensure_object(pod, {"metadata", "annotations"}).as_object();
  for (const std::string_view key : {kInjectedAnnotation, kSkippedAnnotation, kStampAnnotation,
                                     kWrittenAnnotation, kRequestedImageAnnotation})
    annotations.erase(key);
}

}  // namespace

Task<Successor> next_pod(cluster::Session& session, const PatroniPod& pod) {
  const status::PodSummary& summary = pod.summary;
  Successor next{copy_of(pod.view())};
  if (!summary.stateful_set.empty()) {
    const kube::Collection owner{kube::path("apps/v1", summary.name_space, "statefulsets"), "",
                                 "metadata.name=" + summary.stateful_set};
    const auto sets = co_await attempt(session, session.list(owner));
    if (sets && !sets->empty()) next = {cluster::successor_of(sets->front(), summary.name), true};
  }
  remove_agent(next.pod);
  co_return next;
}

json::value with_opt_in(json::value pod) {
  set(ensure_object(pod, {"metadata", "labels"}), kInjectKey, "true");
  return pod;
}

json::value with_opt_out(json::value pod) {
  set(ensure_object(pod, {"metadata", "annotations"}), kInjectKey, "false");
  return pod;
}

bool Trial::met_webhook() const {
  return JsonView(pod).annotation(kSkippedAnnotation).exists() ||
         JsonView(pod).annotation(kInjectedAnnotation).exists();
}

Task<Trial> dry_run(cluster::Session& session, json::value pod) {
  const std::string path = kube::path("v1", JsonView(pod).namespace_name(), "pods") + "?dryRun=All";
  Trial trial;
  try {
    trial.pod = co_await session.post(path, pod);
  } catch (const Failure& error) {
    trial.refusal = read_refusal(error.what());
    if (!error.refused() || error.status == 401 || error.status == 429 ||
        trial.refusal->by == Refusal::By::rbac)
      throw;
    trial.pod = std::move(pod);
  }
  co_return trial;
}

}  // namespace hush::doctor
