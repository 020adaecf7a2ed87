#pragma once

#include "base/json.hpp"
#include "injector/inject/preset.hpp"
#include "tools/snapshot/cluster.hpp"

// Reads Kubernetes' objects into the snapshot's types.
namespace hush::snapshot {

using Presets = std::vector<inject::Preset>;
const Presets& built_in_presets();

Labels to_labels(JsonView map);
bool contains(JsonView list, std::string_view text);
bool has_labels(const Labels& labels, const Labels& wanted);

// The injector adds init containers. One that was added by hand may be a regular one.
JsonView container_of(JsonView pod, std::string_view name);
Container parse_container(JsonView pod, std::string_view name);

bool is_ready(JsonView pod);
bool is_finished(JsonView pod);
// Whether a pod or a pod template is meant to run a Patroni that keeps its state in Kubernetes.
bool runs_patroni(JsonView pod, const Presets& presets);
// Patroni's scope, by the label that it puts on its pods and its other objects. Empty if that is not known.
std::string scope_of(JsonView object);
// Whether Kubernetes keeps this EndpointSlice as a copy of an Endpoints object, annotations included.
bool is_mirrored_slice(JsonView object);

Pod parse_pod(JsonView pod, const Presets& presets);
// `pod` is that member's, or null.
StatefulSet parse_stateful_set(JsonView set, std::int64_t ordinal, const Pod* pod);
Service parse_service(JsonView service, const std::vector<JsonView>& slices);

}  // namespace hush::snapshot
