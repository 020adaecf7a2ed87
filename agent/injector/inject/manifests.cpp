#include "injector/inject/manifests.hpp"

#include <functional>

#include "injector/inject/detect.hpp"

namespace hush::inject {
namespace {

using Visitor = std::function<void(json::value& object, const std::string& kind)>;

void visit(json::value& object, const std::string& implied_kind, const Visitor& each) {
  const JsonView view = object;
  const std::string kind = view["kind"].exists() ? view["kind"].str() : implied_kind;
  if (!object.is_object() || kind.empty()) throw bad_input("not a Kubernetes object: it has no `kind`");
  constexpr std::string_view kList = "List";
  if (kind.ends_with(kList) && view["items"].exists()) {
    // The items of a PodList need not repeat their kind.
    const std::string item_kind = kind.substr(0, kind.size() - kList.size());
    for (json::value& item : ensure_list(object, "items")) visit(item, item_kind, each);
  } else if (kind == "Template" && !view["objects"].items().empty()) {
    for (json::value& item : ensure_list(object, "objects")) visit(item, "", each);
  } else {
    each(object, kind);
  }
}

void visit_all(std::vector<json::value>& documents, const Visitor& each) {
  for (std::size_t index = 0; index < documents.size(); ++index) {
    try {
      visit(documents[index], "", each);
    } catch (const Failure& error) {
      throw bad_input("document " + std::to_string(index + 1) + ": " + error.what());
    }
  }
}

// Finds a pod template by its shape, so that DeploymentConfigs, Argo's Rollouts and the like count too.
json::value* find_pod(json::value& object, const std::string& kind) {
  if (kind == "Pod") return &object;
  const char* place = kind == "CronJob"       ? "/spec/jobTemplate/spec/template"
                      : kind == "PodTemplate" ? "/template"
                                              : "/spec/template";
  json::error_code absent;
  json::value* pod = object.find_pointer(place, absent);
  return pod != nullptr && JsonView(*pod)["spec"]["containers"].exists() ? pod : nullptr;
}

// A LimitRange or a workload that names no namespace may end up in any, so it is taken to match.
Config with_limit_ranges(Config config, const Surroundings& surroundings, const std::string& name_space) {
  for (const auto& [where, ranges] : surroundings.limit_ranges) {
    if (where != name_space && !where.empty() && !name_space.empty()) continue;
    if (!config.limit_ranges) config.limit_ranges.emplace();
    config.limit_ranges->insert(config.limit_ranges->end(), ranges.begin(), ranges.end());
  }
  return config;
}

std::optional<Skip> inject_workload(json::value& object, json::value& pod, const std::string& kind,
                                    const Config& config, const Surroundings& surroundings) {
  const std::string name_space = JsonView(object).namespace_name();
  if (opted_out(pod) || opted_out(object))
    return Skip{SkipReason::opted_out, R"(patroni-hush/inject is "false")"};
  if (surroundings.opted_out_namespaces.contains(name_space))
    return Skip{SkipReason::opted_out, R"(patroni-hush/inject is "false" on the namespace )" + name_space};
  if ((kind == "Job" || kind == "CronJob") && !JsonView(pod).annotation("patroni-hush/container").exists())
    return Skip{SkipReason::no_patroni, "a Job is not taken for a Patroni member"};

  // Other kinds may have templates of their own shape, such as Knative's containers with no name.
  if (kind != "Pod" && kind != "StatefulSet") {
    const auto detection = detect(pod, *config.presets);
    if (const Skip* skip = std::get_if<Skip>(&detection)) return *skip;
  }

  Outcome outcome = inject(pod, with_limit_ranges(config, surroundings, name_space), Stage::manifest);
  // A skipped template gets no annotation: that alone would restart its pods.
  if (kind == "Pod" || !outcome.skipped) pod = std::move(outcome.pod);
  return outcome.skipped;
}

}  // namespace

void survey(std::vector<json::value>& documents, Surroundings& surroundings) {
  visit_all(documents, [&](const json::value& object, const std::string& kind) {
    const JsonView view = object;
    if (kind == "LimitRange") surroundings.limit_ranges[view.namespace_name()].push_back(object);
    if (kind == "Namespace" && !view.name().empty() && opted_out(object))
      surroundings.opted_out_namespaces.insert(view.name());
  });
}

std::vector<WorkloadReport> inject_manifests(std::vector<json::value>& documents, const Config& config,
                                             const Surroundings& surroundings) {
  std::vector<WorkloadReport> reports;
  visit_all(documents, [&](json::value& object, const std::string& kind) {
    if (json::value* pod = find_pod(object, kind)) {
      std::string name = kind + '/' + JsonView(object).name();
      reports.push_back({std::move(name), inject_workload(object, *pod, kind, config, surroundings)});
    }
  });
  return reports;
}

}  // namespace hush::inject
