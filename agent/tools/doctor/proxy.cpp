#include <algorithm>

#include <boost/algorithm/string/replace.hpp>

#include "base/names.hpp"
#include "base/text.hpp"
#include "tools/cluster/requests.hpp"
#include "tools/doctor/checks.hpp"
#include "tools/snapshot/objects.hpp"

namespace hush::doctor {
namespace {

using snapshot::Labels;
using snapshot::value_of;

// Stands for a value that may not be read.
constexpr std::string_view kUnread = "?";

Task<Labels> read_config_map(cluster::Session& session, std::string name_space, std::string name) {
  if (name.empty()) co_return Labels();
  const auto map =
      co_await cluster::attempt(session, session.get(kube::path("v1", name_space, "configmaps", name)));
  co_return map ? snapshot::to_labels(JsonView(*map)["data"]) : Labels();
}

// The variables whose names end in "proxy", as the kubelet would set them.
Task<Labels> proxy_variables(cluster::Session& session, const Pod& pod, JsonView manifest) {
  const JsonView container = snapshot::container_of(manifest, pod.patroni.name);
  const auto is_wanted = [](std::string_view name) {
    return name.ends_with("_PROXY") || name.ends_with("_proxy");
  };
  Labels found;
  for (const JsonView source : container["envFrom"].items()) {
    const Labels data =
        co_await read_config_map(session, pod.name_space, source["configMapRef"]["name"].str());
    for (const auto& [key, value] : data) {
      if (is_wanted(source["prefix"].str() + key)) found[source["prefix"].str() + key] = value;
    }
  }
  for (const JsonView variable : container["env"].items()) {
    if (!is_wanted(variable["name"].text())) continue;
    std::string value = variable["value"].str();
    for (const auto& [name, earlier] : found) boost::replace_all(value, "$(" + name + ")", earlier);
    if (variable["valueFrom"].exists()) {
      const JsonView reference = variable["valueFrom"]["configMapKeyRef"];
      const Labels data = co_await read_config_map(session, pod.name_space, reference["name"].str());
      value = data.contains(reference["key"].text()) ? value_of(data, reference["key"].text()) : kUnread;
    }
    found[variable["name"].str()] = value;
  }
  co_return found;
}

bool exempts_us(std::string_view list) {
  return list == "*" || list == kUnread || std::ranges::count(split(list, ','), kGateName, trim) > 0;
}

}  // namespace

Task<Issues> check_proxy(cluster::Session& session, const PatroniPod& pod, JsonView admitted) {
  const Labels before = co_await proxy_variables(session, pod.pod, pod.manifest);
  Issues issues;
  if (value_of(before, "HTTPS_PROXY").empty() && value_of(before, "https_proxy").empty()) co_return issues;
  const Labels after = co_await proxy_variables(session, pod.pod, admitted);
  const auto add = [&](Verdict verdict, const std::string& problem, const std::string& fix) {
    if (issues.empty()) issues.push_back({verdict, pod.name(), problem, fix});
  };
  const bool had_list = before.contains("NO_PROXY") || before.contains("no_proxy");
  const bool has_list = after.contains("NO_PROXY") || after.contains("no_proxy");
  for (const std::string name : {"NO_PROXY", "no_proxy"}) {
    if (!has_list || (after.contains(name) && !exempts_us(value_of(after, name)))) {
      add(Verdict::failure,
          "A callback's kubectl would be sent to the proxy, because " + name + " would not list " +
              std::string(kGateName) + ", the API server's new name.",
          "Add that name to the variable, or upgrade the chart, whose webhook does so.");
    } else if (value_of(before, name) == "*" && value_of(after, name) != "*") {
      add(Verdict::warning,
          "The webhook would add a name to " + name +
              "=*, and curl and Python honour a star only if it stands alone.",
          "Set the variable as a literal value in the pod's template, which the webhook leaves as it is.");
    }
  }
  if (!had_list) {
    add(Verdict::warning,
        "The pod sets a proxy, and no NO_PROXY that can be seen. One that is built into the image would be "
        "replaced.",
        "If the image sets NO_PROXY, set the same value in the pod's template.");
  }
  co_return issues;
}

}  // namespace hush::doctor
