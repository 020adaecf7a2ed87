#include "tools/cluster/discovery.hpp"

#include <algorithm>
#include <cctype>
#include <vector>

#include "base/text.hpp"

namespace hush::cluster {
namespace {

bool is_named(JsonView text, std::string_view name) {
  const auto lower = [](unsigned char c) { return std::tolower(c); };
  return !name.empty() && std::ranges::equal(text.text(), name, {}, lower, lower);
}

// The group versions to search, in the server's order of preference. `qualifier` is empty, a group or its
// first labels, or "version.group".
std::vector<std::string> group_versions(JsonView groups, const std::string& qualifier) {
  std::vector<std::string> preferred;
  std::vector<std::string> others;
  for (const JsonView group : groups["groups"].items()) {
    const std::string name = group["name"].str();
    const bool in_group = qualifier.empty() || (name + ".").starts_with(qualifier + ".");
    for (const JsonView version : group["versions"].items()) {
      if (!in_group && qualifier != version["version"].str().append(".").append(name)) continue;
      const bool is_preferred = version["version"].text() == group["preferredVersion"]["version"].text();
      (is_preferred ? preferred : others).push_back(version["groupVersion"].str());
    }
  }
  preferred.insert(preferred.end(), others.begin(), others.end());
  return preferred;
}

}  // namespace

std::optional<Resource> match_resource(JsonView list, std::string_view name) {
  const auto named = [name](JsonView text) { return is_named(text, name); };
  for (const JsonView resource : list["resources"].items()) {
    if (resource["name"].text().find('/') != std::string_view::npos) continue;  // a subresource
    if (named(resource["name"]) || named(resource["singularName"]) || named(resource["kind"]) ||
        std::ranges::any_of(resource["shortNames"].items(), named)) {
      return Resource{.group_version = list["groupVersion"].str(),
                      .plural = resource["name"].str(),
                      .namespaced = resource["namespaced"].is_true(),
                      .watchable = std::ranges::any_of(resource["verbs"].items(),
                                                       [](JsonView verb) { return verb.text() == "watch"; })};
    }
  }
  return std::nullopt;
}

Task<Resource> discover(Session& session, std::string wanted) {
  const std::size_t dot = wanted.find('.');
  const std::string name = wanted.substr(0, dot);
  const std::string qualifier = dot == std::string::npos ? "" : wanted.substr(dot + 1);

  std::string path = "/api/v1";
  if (qualifier.empty() || qualifier == "v1") {
    const auto core_list = co_await session.get(path);
    if (const auto found = match_resource(core_list, name)) co_return *found;
  }
  path = "/apis";
  const auto groups = co_await session.get(path);
  for (const std::string& group_version : group_versions(groups, qualifier)) {
    try {
      path = "/apis/" + group_version;
      const auto list = co_await session.get(path);
      if (const auto found = match_resource(list, name)) co_return *found;
    } catch (const Failure& error) {
      if (!error.refused()) throw;  // An aggregated API that is down must not hide the others.
    }
  }
  throw advice("the cluster has no resource " + in_quotes(wanted) + "; `kubectl api-resources` lists them");
}

}  // namespace hush::cluster
