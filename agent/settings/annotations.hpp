#pragma once

#include <string_view>

#include "model/pod.hpp"

// The settings in a pod's annotations.
namespace hush::settings {

// Where the injector mounts the downward API's copy of the pod's annotations. Kubernetes mounts the token in
// every container that has nothing at this folder, so the one mount also keeps the token out.
inline constexpr std::string_view kAnnotationsFile =
    "/var/run/secrets/kubernetes.io/serviceaccount/annotations";

// Our annotations in the text of that file, without their prefix.
model::Labels parse_annotations(std::string_view text);

}  // namespace hush::settings
