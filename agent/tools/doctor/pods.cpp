#include "tools/doctor/pods.hpp"

#include "base/names.hpp"
#include "injector/inject/inject.hpp"
#include "tools/churn/write.hpp"

namespace hush::doctor {
namespace {

// The injector makes it an init container. One that was added by hand may be a regular one.
JsonView find_agent(JsonView parent, std::string_view init_list, std::string_view regular_list) {
  const JsonView found = parent[init_list].find("name", kSidecar);
  return found.exists() ? found : parent[regular_list].find("name", kSidecar);
}

JsonView agent_container(JsonView pod) {
  return find_agent(pod["spec"], "initContainers", "containers");
}

}  // namespace

JsonView PatroniPod::agent() const {
  return find_agent(view()["status"], "initContainerStatuses", "containerStatuses");
}

std::string_view agent_variable(const PatroniPod& pod, std::string_view name) {
  return agent_container(pod.view())["env"].find("name", name)["value"].text();
}

std::optional<PatroniPod> recognise(boost::json::value object, const inject::Config& config) {
  const JsonView pod = object;
  const std::string_view phase = pod["status"]["phase"].text();
  if (pod["metadata"]["deletionTimestamp"].exists() || phase == "Succeeded" || phase == "Failed")
    return std::nullopt;

  const bool member = churn::is_patroni_member(pod);
  const bool has_agent = agent_container(pod).exists() && (member || pod.label(kAgentLabel).exists());
  std::optional<inject::Skip> obstacle;
  if (!has_agent) obstacle = inject::inject(object, config, inject::Stage::admission).skipped;
  if (obstacle && obstacle->reason == inject::SkipReason::no_patroni && !member) return std::nullopt;

  std::string name = pod.qualified_name();
  object.at("metadata").as_object().erase("managedFields");
  return PatroniPod{.object = std::move(object),
                    .name = std::move(name),
                    .has_agent = has_agent,
                    .obstacle = std::move(obstacle)};
}

Task<std::vector<PatroniPod>> list_patroni_pods(cluster::Session& session, const inject::Config& config) {
  std::vector<PatroniPod> pods;
  const std::function<void(std::string_view)> keep = [&](std::string_view item) {
    if (auto pod = recognise(parse_json(item), config)) pods.push_back(std::move(*pod));
  };
  const kube::Collection collection{kube::path("v1", session.name_space(), "pods"), session.selector()};
  co_await kube::list(session.client(), collection, keep);
  co_return pods;
}

}  // namespace hush::doctor
