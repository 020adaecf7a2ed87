#include "injector/inject/store.hpp"

#include <array>
#include <initializer_list>

#include <boost/algorithm/string/case_conv.hpp>

#include "base/documents/yaml_parser.hpp"
#include "injector/inject/container.hpp"

namespace hush::inject {
namespace {

struct Dcs {
  std::string_view name;
  // Given both, Patroni takes the first in the alphabet.
  bool outranks_kubernetes;
};

constexpr auto kStores = std::to_array<Dcs>({{"consul", true},
                                             {"etcd", true},
                                             {"etcd3", true},
                                             {"exhibitor", true},
                                             {"raft", false},
                                             {"zookeeper", false}});

const YamlNode* member(const YamlNode& mapping, std::string_view key) {
  const YamlNode* found = nullptr;
  for (std::size_t i = 0; mapping.kind == YamlNode::Kind::mapping && i < mapping.children.size(); i += 2) {
    if (mapping.children[i]->text == key) found = mapping.children[i + 1];
  }
  return found;
}

// Patroni and Spilo take a whole configuration from a variable.
std::string_view configuration_of(JsonView container) {
  const bool for_spilo = has_variable(container, "SPILO_CONFIGURATION");
  return literal_variable(container, for_spilo ? "SPILO_CONFIGURATION" : "PATRONI_CONFIGURATION");
}

// Anyone who can make a pod can write the configuration, so its aliases are not expanded.
bool configures(std::string_view configuration, std::initializer_list<std::string_view> path) try {
  if (configuration.empty()) return false;
  bool found = false;
  parse_yaml(configuration, [&](const YamlNode& root) {
    const YamlNode* at = &root;
    for (const std::string_view key : path) at = at == nullptr ? nullptr : member(*at, key);
    found = at != nullptr && (!at->children.empty() || !at->text.empty());
  });
  return found;
} catch (const Failure&) {
  return false;
}

bool has_spilo_variables(JsonView container) {
  return has_variable(container, "SPILO_CONFIGURATION") ||
         (has_variable(container, "SCOPE") && has_variable(container, "PGROOT"));
}

}  // namespace

bool has_patroni_variables(JsonView container) {
  return has_spilo_variables(container) || has_variable(container, "PATRONI_*");
}

std::string_view other_store(JsonView container, bool is_spilo) {
  // With this set to anything, even "false", Spilo ignores the variables of other stores.
  const bool spilo_on_kubernetes = has_variable(container, "DCS_ENABLE_KUBERNETES_API");
  // Spilo reads every variable with a store's prefix. The start script of another image may read a host.
  const bool reads_prefix = is_spilo || has_spilo_variables(container) ||
                            container["image"].text().find("spilo") != std::string_view::npos;
  const auto configuration = configuration_of(container);
  const bool may_lose = spilo_on_kubernetes || configures(configuration, {"kubernetes"});
  for (const auto& [name, outranks_kubernetes] : kStores) {
    if (configures(configuration, {name}) && (outranks_kubernetes || !may_lose)) return name;
    if (spilo_on_kubernetes) continue;
    const std::string prefix = boost::to_upper_copy(std::string(name));
    if (has_variable(container, "PATRONI_" + prefix + "_*") ||
        has_variable(container, prefix + (reads_prefix ? "_*" : "_HOST*"))) {
      return name;
    }
  }
  return {};
}

bool has_own_ca(JsonView container) {
  return has_variable(container, "PATRONI_KUBERNETES_CACERT") ||
         has_variable(container, "KUBERNETES_CACERT") ||
         configures(configuration_of(container), {"kubernetes", "cacert"});
}

}  // namespace hush::inject
