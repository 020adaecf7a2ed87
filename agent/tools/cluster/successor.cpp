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
  metadata.as_object().erase("name");
  set(metadata, "namespace", json::string(stateful_set.namespace_name()));
  set(metadata, "generateName", json::string(stateful_set.name() + "-"));
  set(metadata, "ownerReferences",
      one({{"apiVersion", "apps/v1"},
           {"kind", "StatefulSet"},
           {"name", stateful_set.name()},
           {"uid", stateful_set["metadata"]["uid"].text()},
           {"controller", true}}));
  set(ensure_object(metadata, {"labels"}), "statefulset.kubernetes.io/pod-name", pod_name);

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
