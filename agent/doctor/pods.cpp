#include "doctor/pods.hpp"

#include "churn/write.hpp"
#include "inject/inject.hpp"
#include "inject/names.hpp"

namespace hush::doctor {
namespace {

using view::View;

// The injector makes it an init container. One that was added by hand may be a regular one.
View find_agent(View parent, std::string_view init_list, std::string_view regular_list) {
  const View found = parent[init_list].find("name", inject::kSidecar);
  return found.exists() ? found : parent[regular_list].find("name", inject::kSidecar);
}

View agent_container(View pod) {
  return find_agent(pod["spec"], "initContainers", "containers");
}

}  // namespace

View Pod::agent() const {
  return find_agent(view()["status"], "initContainerStatuses", "containerStatuses");
}

std::string_view agent_variable(const Pod& pod, std::string_view name) {
  return agent_container(pod.view())["env"].find("name", name)["value"].text();
}

std::optional<Pod> recognise(boost::json::value object, const inject::Config& config) {
  const View pod = object;
  const std::string_view phase = pod["status"]["phase"].text();
  if (pod["metadata"]["deletionTimestamp"].exists() || phase == "Succeeded" || phase == "Failed")
    return std::nullopt;

  const bool member = churn::is_patroni_member(pod);
  const bool has_agent = agent_container(pod).exists() && (member || pod.label(inject::kAgentLabel).exists());
  std::optional<inject::Skip> obstacle;
  if (!has_agent) obstacle = inject::inject(object, config, inject::Stage::admission).skipped;
  if (obstacle && obstacle->reason == inject::SkipReason::no_patroni && !member) return std::nullopt;

  std::string name = pod.qualified_name();
  object.at("metadata").as_object().erase("managedFields");
  return Pod{.object = std::move(object),
             .name = std::move(name),
             .has_agent = has_agent,
             .obstacle = std::move(obstacle)};
}

Task<std::vector<Pod>> list_patroni_pods(session::Session& session, const inject::Config& config) {
  std::vector<Pod> pods;
  const std::function<void(std::string_view)> keep = [&](std::string_view item) {
    if (auto pod = recognise(view::parse(item), config)) pods.push_back(std::move(*pod));
  };
  const kube::Collection collection{kube::path("v1", session.name_space(), "pods"), session.selector()};
  co_await kube::list(session.client(), collection, keep);
  co_return pods;
}

}  // namespace hush::doctor
