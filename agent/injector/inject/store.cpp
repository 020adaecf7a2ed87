#include "injector/inject/store.hpp"

#include <array>
#include <filesystem>
#include <initializer_list>

#include <boost/algorithm/string/case_conv.hpp>

#include "base/documents/yaml_parser.hpp"
#include "base/names.hpp"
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

// The text of a setting, which is empty for a mapping or a list. Nothing if it is not set.
// Anyone who can make a pod can write the configuration, so its aliases are not expanded.
std::optional<std::string> configured(std::string_view configuration,
                                      std::initializer_list<std::string_view> path) try {
  std::optional<std::string> found;
  if (configuration.empty()) return found;
  parse_yaml(configuration, [&](const YamlNode& root) {
    const YamlNode* at = &root;
    for (const std::string_view key : path) at = at == nullptr ? nullptr : member(*at, key);
    if (at != nullptr && (!at->children.empty() || !at->text.empty())) found = at->text;
  });
  return found;
} catch (const Failure&) {
  return std::nullopt;
}

// Whether it is the file that the agent fills.
bool is_default_ca(std::string_view path) {
  return path.starts_with('/') && normal_path(std::filesystem::path(path).lexically_normal().native()) ==
                                      normal_path(kStandardAccountDir) + "/ca.crt";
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
  const bool may_lose = spilo_on_kubernetes || configured(configuration, {"kubernetes"});
  for (const auto& [name, outranks_kubernetes] : kStores) {
    if (configured(configuration, {name}) && (outranks_kubernetes || !may_lose)) return name;
    if (spilo_on_kubernetes) continue;
    const std::string prefix = boost::to_upper_copy(std::string(name));
    if (has_variable(container, "PATRONI_" + prefix + "_*") ||
        has_variable(container, prefix + (reads_prefix ? "_*" : "_HOST*"))) {
      return name;
    }
  }
  return {};
}

std::string configured_superuser(JsonView container) {
  return configured(configuration_of(container), {"postgresql", "authentication", "superuser", "username"})
      .value_or("");
}

bool has_own_ca(JsonView container) {
  for (const std::string_view name : {"PATRONI_KUBERNETES_CACERT", "KUBERNETES_CACERT"}) {
    if (has_variable(container, name) && !is_default_ca(literal_variable(container, name))) return true;
  }
  const auto path = configured(configuration_of(container), {"kubernetes", "cacert"});
  return path && !is_default_ca(*path);
}

}  // namespace hush::inject
