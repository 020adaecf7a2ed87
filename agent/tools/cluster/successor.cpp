#include "tools/cluster/successor.hpp"

#include "base/json_edit.hpp"

namespace hush::cluster {

json::value successor_of(JsonView stateful_set, std::string_view pod_name) {
  const JsonView model = stateful_set["spec"]["template"];
  json::value pod = {{"apiVersion", "v1"},
                     {"kind", "Pod"},
                     {"metadata", model["metadata"].copy()},
                     {"spec", model["spec"].copy()}};

  json::value& metadata = ensure_object(pod, {"metadata"});
  set(metadata, "name", json::string(stateful_set.name() + "-9999"));
  set(metadata, "namespace", json::string(stateful_set.namespace_name()));
  set(metadata, "generateName", json::string(stateful_set.name() + "-"));
  set(metadata, "ownerReferences",
      one({{"apiVersion", "apps/v1"},
           {"kind", "StatefulSet"},
           {"name", stateful_set.name()},
           {"uid", stateful_set["metadata"]["uid"].text()},
           {"controller", true}}));
  json::value& labels = ensure_object(metadata, {"labels"});
  set(labels, "statefulset.kubernetes.io/pod-name", pod_name);
  set(labels, "apps.kubernetes.io/pod-index", pod_name.substr(pod_name.rfind('-') + 1));
  set(labels, "controller-revision-hash", stateful_set["status"]["updateRevision"].text());

  json::value& spec = ensure_object(pod, {"spec"});
  set(spec, "hostname", pod_name);
  set(spec, "subdomain", stateful_set["spec"]["serviceName"].text());
  for (const JsonView claim : stateful_set["spec"]["volumeClaimTemplates"].items()) {
    const json::object source = {{"claimName", claim.name().append("-").append(pod_name)}};
    put_item(ensure_list(spec, "volumes"), "name",
             {{"name", claim.name()}, {"persistentVolumeClaim", source}});
  }
  return pod;
}

}  // namespace hush::cluster
