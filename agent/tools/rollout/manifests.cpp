#include "tools/rollout/manifests.hpp"

#include <boost/json/value_from.hpp>
#include <fmt/chrono.h>

#include "base/json_edit.hpp"
#include "base/names.hpp"
#include "tools/rollout/injection.hpp"

namespace hush::rollout {
namespace {

void copy_fields(JsonView from, json::value& to, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (from[key].exists()) set(to, key, from[key].copy());
  }
}

json::value owner(std::string_view version, std::string_view kind, JsonView object) {
  return {{"apiVersion", version},
          {"kind", kind},
          {"name", object.name()},
          {"uid", object["metadata"]["uid"].text()}};
}

std::string micro_time(status::WallTime time) {
  return fmt::format("{:%FT%T}.000000Z", fmt::gmtime(std::chrono::system_clock::to_time_t(time)));
}

json::value text_or_null(std::string_view text) {
  return text.empty() ? json::value() : json::value(text);
}

}  // namespace

json::value successor_of(const Member& member) {
  const JsonView stateful_set = member.stateful_set;
  json::value pod = {{"apiVersion", "v1"}, {"kind", "Pod"}};
  copy_fields(stateful_set["spec"]["template"], pod, {"metadata", "spec"});

  json::value& metadata = ensure_object(pod, {"metadata"});
  metadata.as_object().erase("name");
  metadata.as_object().erase("namespace");
  set(metadata, "generateName", json::string(stateful_set.name() + "-"));
  json::value controller = owner("apps/v1", "StatefulSet", stateful_set);
  set(controller, "controller", true);
  set(metadata, "ownerReferences", one(controller));
  set(ensure_object(metadata, {"labels"}), "statefulset.kubernetes.io/pod-name", json::string(member.name));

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

json::value trial_pod(const Member& member, JsonView wanted, const std::string& image, bool scheduled,
                      JsonView lock) {
  const JsonView present = member.pod;
  const JsonView model = has_agent(wanted) ? wanted : present;
  json::value container = {{"name", "trial"}, {"image", image}, {"args", one("--version")}};
  copy_fields(our_container(model, kSidecar), container, {"imagePullPolicy", "resources", "securityContext"});

  json::value spec = {{"containers", one(container)},
                      {"restartPolicy", "Never"},
                      {"automountServiceAccountToken", false},
                      {"terminationGracePeriodSeconds", 1}};
  // A running pod pulls with the Secrets that it has.
  copy_fields((scheduled ? wanted : present)["spec"], spec,
              {"imagePullSecrets", "serviceAccountName", "securityContext", "tolerations", "runtimeClassName",
               "schedulerName", "nodeSelector"});
  const json::value node = present["spec"]["nodeName"].copy();
  if (scheduled) {
    const json::value is_node = {{"key", "metadata.name"}, {"operator", "In"}, {"values", one(node)}};
    set(ensure_object(spec, {"affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution"}),
        "nodeSelectorTerms", one(json::object{{"matchFields", one(is_node)}}));
  } else {
    set(spec, "nodeName", node);
  }

  const json::value labels = {{"app.kubernetes.io/name", "patroni-hush-trial"},
                              {kInjectKey, "false"},
                              {"sidecar.istio.io/inject", "false"}};
  const json::value metadata = {{"generateName", "patroni-hush-trial-"},
                                {"labels", labels},
                                {"ownerReferences", one(owner("coordination.k8s.io/v1", "Lease", lock))}};
  return {{"apiVersion", "v1"}, {"kind", "Pod"}, {"metadata", metadata}, {"spec", spec}};
}

json::value eviction_of(JsonView pod) {
  json::value eviction = {{"apiVersion", "policy/v1"}, {"kind", "Eviction"}};
  set(ensure_object(eviction, {"metadata"}), "name", json::string(pod.name()));
  // Not its version too: without the agent that changes every loop.
  set(ensure_object(eviction, {"deleteOptions", "preconditions"}), "uid", pod["metadata"]["uid"].text());
  return eviction;
}

json::value image_patch(JsonView pod, const std::string& container, const std::string& image, bool restarts) {
  json::value patch = json::object{};
  set(ensure_object(patch, {"metadata"}), "uid", pod["metadata"]["uid"].text());
  set(ensure_object(patch, {"metadata", "annotations"}), kRestartingAnnotation,
      text_or_null(restarts ? our_container_status(pod, container)["containerID"].text() : ""));
  set(ensure_object(patch, {"spec"}), "initContainers", one({{"name", container}, {"image", image}}));
  return patch;
}

json::value switchover_request(const Cluster& cluster, const std::string& candidate) {
  const Identity& identity = cluster.identity;
  json::value metadata = {{"name", identity.name + "-failover"},
                          {"labels", json::value_from(identity.labels)}};
  copy_fields(JsonView(cluster.failover)["metadata"], metadata, {"resourceVersion"});
  // With the leader's name it is a switchover, which Patroni refuses if another member leads by then.
  json::value& annotations = ensure_object(metadata, {"annotations"});
  set(annotations, "leader", text_or_null(candidate.empty() ? "" : cluster.leader()->name));
  set(annotations, "member", text_or_null(candidate));
  return {{"apiVersion", "v1"},
          {"kind", identity.store == "endpoints" ? "Endpoints" : "ConfigMap"},
          {"metadata", metadata}};
}

json::value lock_lease(const std::string& name, const std::string& holder, Duration length,
                       status::WallTime now, JsonView earlier) {
  json::value metadata = json::object{{"name", name}};
  copy_fields(earlier["metadata"], metadata, {"resourceVersion"});
  const json::value spec = {
      {"holderIdentity", holder}, {"leaseDurationSeconds", length / 1s}, {"renewTime", micro_time(now)}};
  return {
      {"apiVersion", "coordination.k8s.io/v1"}, {"kind", "Lease"}, {"metadata", metadata}, {"spec", spec}};
}

json::value lock_renewal(const std::string& holder, status::WallTime now) {
  return json::array{{{"op", "test"}, {"path", "/spec/holderIdentity"}, {"value", holder}},
                     {{"op", "replace"}, {"path", "/spec/renewTime"}, {"value", micro_time(now)}}};
}

json::value delete_unchanged(JsonView object) {
  json::value options = json::object{};
  copy_fields(object["metadata"], ensure_object(options, {"preconditions"}), {"uid", "resourceVersion"});
  return options;
}

}  // namespace hush::rollout
