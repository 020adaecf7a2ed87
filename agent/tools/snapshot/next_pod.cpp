#include "tools/snapshot/next_pod.hpp"

#include "base/base64.hpp"
#include "base/json_edit.hpp"
#include "base/names.hpp"
#include "injector/inject/container.hpp"

namespace hush::snapshot {
namespace {

// Its name has an unused ordinal, so that it does not collide with the pod that exists.
json::value from_template(JsonView stateful_set, JsonView model, const Member& member) {
  json::value pod = {{"apiVersion", "v1"},
                     {"kind", "Pod"},
                     {"metadata", model["metadata"].copy()},
                     {"spec", model["spec"].copy()}};
  const StatefulSet& owner = *member.set;
  json::value& metadata = ensure_object(pod, {"metadata"});
  set(metadata, "name", json::string(owner.name + "-9999"));
  set(metadata, "generateName", json::string(owner.name + "-"));
  set(metadata, "ownerReferences",
      one({{"apiVersion", "apps/v1"},
           {"kind", "StatefulSet"},
           {"name", owner.name},
           {"uid", owner.uid},
           {"controller", true}}));
  json::value& labels = ensure_object(metadata, {"labels"});
  set(labels, "statefulset.kubernetes.io/pod-name", json::string(member.name));
  set(labels, "apps.kubernetes.io/pod-index", json::string(std::to_string(owner.ordinal)));
  set(labels, "controller-revision-hash", json::string(owner.next_revision));

  json::value& spec = ensure_object(pod, {"spec"});
  set(spec, "hostname", json::string(member.name));
  set(spec, "subdomain", stateful_set["spec"]["serviceName"].text());
  for (const JsonView claim : stateful_set["spec"]["volumeClaimTemplates"].items()) {
    const json::object source = {{"claimName", claim.name() + "-" + member.name}};
    put_item(ensure_list(spec, "volumes"), "name",
             {{"name", claim.name()}, {"persistentVolumeClaim", source}});
  }
  return pod;
}

json::value from_present_pod(JsonView present) {
  json::value pod = {{"apiVersion", "v1"},
                     {"kind", "Pod"},
                     {"metadata",
                      {{"generateName", present.name() + "-"},
                       {"labels", present["metadata"]["labels"].copy()},
                       {"annotations", present["metadata"]["annotations"].copy()},
                       {"ownerReferences", present["metadata"]["ownerReferences"].copy()}}},
                     {"spec", present["spec"].copy()}};
  // Only somebody who may update an owner's finalizers may block its deletion.
  for (json::value& owner : ensure_list(pod.at("metadata"), "ownerReferences"))
    owner.as_object().erase("blockOwnerDeletion");
  ensure_object(pod, {"spec"}).as_object().erase("nodeName");
  pod.at("spec").as_object().erase("ephemeralContainers");
  return without_agent(std::move(pod));
}

}  // namespace

Task<json::value> next_pod(const Reader& reader, std::string name_space, const Member& member) {
  const json::value present = reader.manifest(member.set ? member.set->uid : member.pod->uid);
  json::value model = JsonView(present)["spec"]["template"].copy();
  if (member.set && member.set->next_revision != JsonView(present)["status"]["updateRevision"].text()) {
    const std::string path =
        kube::path("apps/v1", name_space, "controllerrevisions", member.set->next_revision);
    const json::value revision = co_await reader.session().get(path);
    model = JsonView(revision)["data"]["spec"]["template"].copy();
  }
  json::value pod = member.set ? from_template(present, model, member) : from_present_pod(present);
  set(pod.at("metadata"), "namespace", json::string(name_space));
  co_return pod;
}

json::value without_agent(json::value pod) {
  remove_items(ensure_list(pod.at("spec"), "initContainers"), inject::is_ours);
  ensure_object(pod, {"metadata", "labels"}).as_object().erase(kAgentLabel);
  json::object& annotations = ensure_object(pod, {"metadata", "annotations"}).as_object();
  for (const std::string_view key : {kInjectedAnnotation, kSkippedAnnotation, kStampAnnotation,
                                     kSettingsAnnotation, kWrittenAnnotation, kRequestedImageAnnotation})
    annotations.erase(key);
  return pod;
}

json::value with_opt_in(json::value pod) {
  set(ensure_object(pod, {"metadata", "labels"}), kInjectKey, "true");
  return pod;
}

json::value with_opt_out(json::value pod) {
  set(ensure_object(pod, {"metadata", "annotations"}), kInjectKey, "false");
  return pod;
}

Refusal read_refusal(std::string_view words) {
  using By = Refusal::By;
  constexpr auto kSigns = std::to_array<std::pair<std::string_view, By>>({
      {"cannot create resource", By::rbac},
      {"exceeded quota: ", By::quota},
      {" per Container", By::limit_range},
      {" per Pod", By::limit_range},
      // Of a hook or a probe on an ordinary init container.
      {"without restartPolicy=Always", By::lost_restart_policy},
  });
  Refusal refusal{.cause = std::string(words)};
  for (const auto& [sign, by] : kSigns) {
    if (words.find(sign) != std::string_view::npos) refusal.by = by;
  }
  for (const std::string_view lead : {"is invalid: ", "is forbidden: "}) {
    if (const auto at = words.find(lead); at != std::string_view::npos)
      refusal.cause = words.substr(at + lead.size());
  }
  return refusal;
}

bool DryRun::met_webhook() const {
  return JsonView(pod).annotation(kSkippedAnnotation).exists() ||
         JsonView(pod).annotation(kInjectedAnnotation).exists();
}

Task<DryRun> dry_run(cluster::Session& session, json::value pod) {
  const std::string path = kube::path("v1", JsonView(pod).namespace_name(), "pods") + "?dryRun=All";
  DryRun result;
  try {
    result.pod = co_await session.post(path, pod);
  } catch (const Failure& error) {
    result.refusal = read_refusal(error.what());
    if (!error.refused() || error.status == 401 || error.status == 429 || error.status > 500 ||
        result.refusal->by == Refusal::By::rbac)
      throw;
    result.pod = std::move(pod);
  }
  co_return result;
}

Task<DryRun> dry_run_past_quota(cluster::Session& session, json::value pod) {
  constexpr std::string_view kLead = "preview:";
  DryRun run = co_await dry_run(session, pod);
  if (!run.is_over_quota()) co_return run;
  set(ensure_object(pod, {"metadata", "annotations"}), "patroni-hush/preview", "true");
  const DryRun preview = co_await dry_run(session, pod);
  const std::string words = preview.refusal ? preview.refusal->cause : "";
  if (const auto at = words.find(kLead); at != std::string::npos)
    run.pod = parse_json(decode_base64(words.substr(at + kLead.size())).value_or(""));
  if (!preview.refusal) run.pod = preview.pod;
  co_return run;
}

}  // namespace hush::snapshot
