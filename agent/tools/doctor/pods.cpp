#include "tools/doctor/pods.hpp"

#include "base/names.hpp"
#include "injector/inject/inject.hpp"
#include "tools/doctor/attempt.hpp"

namespace hush::doctor {

JsonView PatroniPod::agent() const {
  return status::container_status_of(view(), kSidecar);
}

std::string_view agent_variable(const PatroniPod& pod, std::string_view name) {
  return status::container_of(pod.view(), kSidecar)["env"].find("name", name)["value"].text();
}

std::optional<PatroniPod> recognise(boost::json::value object, const inject::Config& config) {
  const JsonView pod = object;
  if (status::is_finished(pod)) return std::nullopt;

  status::PodSummary summary = status::summarise(pod);
  const bool has_agent = summary.has_agent;
  // A Job that shares Patroni's variables is no member, even if it was given an agent.
  if (!summary.is_member && pod["metadata"]["ownerReferences"].find("kind", "Job").exists())
    return std::nullopt;
  std::optional<inject::Skip> obstacle;
  if (!has_agent) obstacle = inject::inject(object, config, inject::Stage::admission).skipped;
  // Nor has a Patroni that keeps its state elsewhere any use for one.
  const bool unconcerned = pod.annotation(kSkippedAnnotation).text().starts_with("other_store:") ||
                           (obstacle && (obstacle->reason == inject::SkipReason::no_patroni ||
                                         obstacle->reason == inject::SkipReason::other_store));
  if (unconcerned && !summary.is_member) return std::nullopt;

  // The user's own presets may know a pod that the built-in ones do not.
  if (summary.patroni_container.empty()) summary.patroni_container = status::likeliest_container(pod);

  std::string name = pod.qualified_name();
  object.at("metadata").as_object().erase("managedFields");
  return PatroniPod{.object = std::move(object),
                    .name = std::move(name),
                    .has_agent = has_agent,
                    .obstacle = std::move(obstacle),
                    .summary = std::move(summary)};
}

Task<std::vector<PatroniPod>> list_patroni_pods(cluster::Session& session, const inject::Config& config,
                                                Selection selection) {
  std::vector<PatroniPod> pods;
  const std::function<void(std::string_view)> keep = [&](std::string_view item) {
    if (auto pod = recognise(kube::parse_object(item), config)) pods.push_back(std::move(*pod));
  };
  const kube::Collection collection =
      selection == Selection::applied ? session.pods() : kube::Collection{session.pods().path};
  co_await kube::list(session.client(), collection, keep);
  co_return pods;
}

Task<Result<Network>> read_network(cluster::Session& session, std::string name_space) {
  const kube::Collection collection{kube::path("networking.k8s.io/v1", name_space, "networkpolicies")};
  auto policies = co_await attempt(session, session.list(collection));
  if (!policies) co_return policies.error();
  Network network;
  network.policies = std::move(*policies);
  if (network.policies.empty()) co_return network;
  const std::string path = kube::path("v1", "", "namespaces", name_space);
  const auto holder = co_await attempt(session, session.get(path));
  // Every namespace has this label, which most selectors go by.
  network.namespace_labels = boost::json::object{{"kubernetes.io/metadata.name", name_space}};
  if (holder) network.namespace_labels = JsonView(*holder)["metadata"]["labels"].copy();
  co_return network;
}

}  // namespace hush::doctor
