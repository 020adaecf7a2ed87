#include "tools/cluster/discovery.hpp"

#include <algorithm>
#include <cctype>

#include "base/json.hpp"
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

Resource describe(JsonView list, JsonView resource) {
  return {.group_version = list["groupVersion"].str(),
          .plural = resource["name"].str(),
          .namespaced = resource["namespaced"].is_true(),
          .watchable = std::ranges::any_of(resource["verbs"].items(),
                                           [](JsonView verb) { return verb.text() == "watch"; })};
}

std::string group_of(const Resource& resource) {
  return resource.group_version.substr(0, resource.group_version.find('/'));
}

// The resource in an APIResourceList that has `name` as its plural, singular, kind or short name. Those in
// the category `name` are added to `category`, each in the first version that is seen.
std::optional<Resource> search(JsonView list, std::string_view name, std::vector<Resource>& category) {
  const auto named = [name](JsonView text) { return is_named(text, name); };
  for (const JsonView entry : list["resources"].items()) {
    if (entry["name"].text().find('/') != std::string_view::npos) continue;  // a subresource
    Resource resource = describe(list, entry);
    if (named(entry["name"]) || named(entry["singularName"]) || named(entry["kind"]) ||
        std::ranges::any_of(entry["shortNames"].items(), named)) {
      return resource;
    }
    const bool known = std::ranges::any_of(category, [&](const Resource& other) {
      return other.plural == resource.plural && group_of(other) == group_of(resource);
    });
    if (!known && resource.watchable && std::ranges::any_of(entry["categories"].items(), named))
      category.push_back(resource);
  }
  return std::nullopt;
}

}  // namespace

Task<const boost::json::value*> Discovery::document(std::string path) {
  if (!documents_.contains(path)) {
    boost::json::value read;
    try {
      read = co_await session_.get(path);
    } catch (const Failure& error) {
      // An aggregated API that is down must not hide the others.
      if (!error.refused() || error.refused(429) || !path.starts_with("/apis/")) throw;
    }
    documents_[path] = std::move(read);
  }
  co_return &documents_[path];
}

Task<std::vector<Resource>> Discovery::find(std::string wanted) {
  const std::size_t dot = wanted.find('.');
  const std::string name = wanted.substr(0, dot);
  const std::string qualifier = dot == std::string::npos ? "" : wanted.substr(dot + 1);

  std::vector<Resource> category;
  std::string path = "/api/v1";
  if (qualifier.empty() || qualifier == "v1" || qualifier == "v1.") {
    const auto* list = co_await document(path);
    if (const auto found = search(*list, name, category)) co_return std::vector(1, *found);
  }
  path = "/apis";
  const auto* groups = co_await document(path);
  const std::vector<std::string> versions = group_versions(*groups, qualifier);
  for (const std::string& group_version : versions) {
    path = "/apis/" + group_version;
    const auto* list = co_await document(path);
    if (const auto found = search(*list, name, category)) co_return std::vector(1, *found);
  }
  if (!category.empty()) co_return category;
  throw advice("the cluster has no resource " + in_quotes(wanted) + "; `kubectl api-resources` lists them");
}

}  // namespace hush::cluster
