#pragma once

#include <string>
#include <string_view>

#include "base/json.hpp"

// What a container's variables show of Patroni's configuration. A configuration file and `envFrom` show
// nothing.
namespace hush::inject {

// Whether it has the variables of Patroni or of Spilo, whatever the store.
bool has_patroni_variables(JsonView container);

// Returns the name of the store, such as "etcd3", or "" if it is Kubernetes or cannot be told.
std::string_view other_store(JsonView container, bool is_spilo);

// Whether Patroni is told to check the API server against another file than the service account's ca.crt.
bool has_own_ca(JsonView container);

// The superuser's name, if a whole configuration in a variable gives one.
std::string configured_superuser(JsonView container);

}  // namespace hush::inject
