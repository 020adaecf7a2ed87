#include "injector/inject/proxy.hpp"

#include <array>

#include <fmt/core.h>

#include "base/names.hpp"
#include "base/text.hpp"
#include "injector/inject/container.hpp"

namespace hush::inject {
namespace {

// Go reads the first of these that is not empty. curl and Python prefer the second.
constexpr std::string_view kUpper = "NO_PROXY";
constexpr std::string_view kLower = "no_proxy";

bool may_come_from_env_from(JsonView container, std::string_view name) {
  return !find_variable(container, name).exists() &&
         std::ranges::any_of(container["envFrom"].items(),
                             [&](JsonView source) { return name.starts_with(source["prefix"].text()); });
}

void extend_list(json::array& variables, std::string_view name) {
  json::value* variable = find_item(variables, "name", name);
  if (JsonView(*variable)["valueFrom"].exists()) {
    // A value can refer only to the variables before it.
    const std::string given = fmt::format("HUSH_GIVEN_{}", name);
    set(*variable, "name", json::string(given));
    variables.insert(variable + 1,
                     json::object{{"name", name}, {"value", fmt::format("$({}),{}", given, kGateName)}});
    return;
  }
  const std::string list = JsonView(*variable)["value"].str();
  // A star means "every host" only while it stands alone.
  const auto covers = [](std::string_view entry) { return trim(entry) == kGateName; };
  if (trim(list) != "*" && std::ranges::none_of(split(list, ','), covers))
    set(*variable, "value", json::string(fmt::format("{},{}", list, kGateName)));
}

}  // namespace

void exempt_gate_from_proxy(json::value& container) {
  const json::value before = container;
  json::array& variables = ensure_list(container, "env");
  const bool has_proxy = std::ranges::any_of(std::array{"HTTPS_PROXY", "https_proxy"},
                                             [&](const char* name) { return has_variable(before, name); });
  for (const auto& [name, other] : {std::pair{kUpper, kLower}, {kLower, kUpper}}) {
    if (has_variable(before, name)) {
      extend_list(variables, name);
    } else if (may_come_from_env_from(before, name)) {
      // The kubelet leaves a reference to an unset variable as it is, and that matches no host. This spelling
      // may now hide the other from a program, so it holds both lists.
      const std::string list = fmt::format("$({}),$({}),{}", name, other, kGateName);
      variables.push_back({{"name", name}, {"value", list}});
    } else if (has_proxy && !has_variable(before, other) && !may_come_from_env_from(before, other)) {
      put_item(variables, "name", {{"name", name}, {"value", kGateName}});
    }
  }
}

}  // namespace hush::inject
