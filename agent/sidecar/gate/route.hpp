#pragma once

#include <string>
#include <variant>

#include "model/pod.hpp"
#include "net/message_reader.hpp"

namespace hush::gate {

// The few requests that the gate takes an interest in. Everything else, the leader lock included, is Pass.
struct Pass {};
struct ListPods {
  model::Labels selector;
};
struct WatchPods {
  model::Labels selector;
  model::ResourceVersion version;
};
struct WriteOwnPod {
  bool plain_merge = false;  // a merge or strategic-merge PATCH of the pod itself, with no query
  bool has_query = false;    // so it may be a dry run, whose reply is a pod that never was
};
struct FindApiServers {};  // what bypass_api_service asks

using Route = std::variant<Pass, ListPods, WatchPods, WriteOwnPod, FindApiServers>;

struct Caller {
  bool patroni = false;  // or patronictl, which looks the same
  bool own_token = false;
  bool unproved_token = false;  // see Tokens::Standing
};

bool from_patroni(const net::Head& request);
// Whether it writes an Endpoints or a ConfigMap, as Patroni does to take, renew or release the leader lock.
bool writes_lock_object(const net::Head& request);

Route route(const net::Head& request, Caller caller, const std::string& name_space,
            const std::string& pod_name);

}  // namespace hush::gate
