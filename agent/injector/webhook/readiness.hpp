#pragma once

#include "base/json_edit.hpp"

namespace hush::webhook {

// Returns the pod with its conditions Ready and ContainersReady as the kubelet would have set them without
// our containers. Patroni works without those, so they must not take it out of its Services. The containers'
// own statuses stay true. `stored` is the pod before this update of its status.
json::value ready_without_us(json::value pod, JsonView stored);

}  // namespace hush::webhook
