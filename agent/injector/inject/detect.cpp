#include "injector/inject/detect.hpp"

#include "base/names.hpp"
#include "injector/inject/container.hpp"
#include "injector/inject/store.hpp"

namespace hush::inject {
namespace {

using Detection = std::variant<Detected, Skip>;

constexpr std::string_view kNameIt = "name it in the annotation patroni-hush/container";

bool belongs_to_job(JsonView pod) {
  return pod["metadata"]["ownerReferences"].find("kind", "Job").exists() ||
         pod.label("batch.kubernetes.io/job-name").exists();
}

// An earlier injection has settled the question, even if another webhook has since wrapped the command.
std::string_view named_container(JsonView pod) {
  if (const auto name = pod.annotation("patroni-hush/container").text(); !name.empty()) return name;
  for (const JsonView container : pod["spec"]["containers"].items()) {
    if (mount_at(container, kStandardAccountDir)["name"].text() == kTrustVolume &&
        mount_at(container, kAccountDir).exists())
      return container["name"].text();
  }
  return {};
}

Skip on_other_store(std::string_view store) {
  return {SkipReason::other_store,
          "Patroni keeps its state in " + std::string(store) + ", so it does not write to this pod"};
}

Detection choose(const Preset& preset, const std::vector<JsonView>& candidates) {
  if (!preset.refuse.empty()) return Skip{SkipReason::unsupported_operator, preset.refuse};
  std::string names;
  for (const JsonView container : candidates) {
    if (const auto store = other_store(container, preset.name == "spilo"); !store.empty())
      return on_other_store(store);
    names.append(names.empty() ? "" : " or ").append(container["name"].text());
  }
  if (candidates.size() == 1) return Detected{&preset, candidates.front()};
  return Skip{SkipReason::ambiguous_container,
              "Patroni may run in the container " + names + "; " + std::string(kNameIt)};
}

Skip undetected(JsonView pod) {
  // The presets know Patroni by its settings for Kubernetes, which this one has no use for.
  for (const JsonView container : pod["spec"]["containers"].items()) {
    if (const auto store = has_patroni_variables(container) ? other_store(container, false) : "";
        !store.empty())
      return on_other_store(store);
  }
  return {SkipReason::no_patroni, "no container seems to run Patroni; if one does, " + std::string(kNameIt)};
}

}  // namespace

Detection detect(JsonView pod, const std::vector<Preset>& presets) {
  const JsonView containers = pod["spec"]["containers"];
  const std::string_view preset_name = pod.annotation("patroni-hush/preset").text();
  const std::string_view container_name = named_container(pod);
  const JsonView named = container_name.empty() ? JsonView() : containers.find("name", container_name);
  if (belongs_to_job(pod) && !named.exists())
    return Skip{SkipReason::no_patroni, "a Job is not taken for a Patroni member"};
  if (!container_name.empty() && !named.exists())
    return Skip{SkipReason::bad_annotation, "patroni-hush/container names no container of this pod"};
  const auto forced =
      std::ranges::find(presets, preset_name.empty() ? "patroni" : preset_name, &Preset::name);
  if (forced == presets.end()) return Skip{SkipReason::bad_annotation, "patroni-hush/preset names no preset"};

  for (const Preset& preset : presets) {
    if (const auto candidates = find_patroni(preset, pod, container_name); !candidates.empty())
      return choose(preset_name.empty() ? preset : *forced, candidates);
  }
  if (named.exists()) return choose(*forced, {named});
  if (preset_name.empty()) return undetected(pod);
  // The preset is certain, so its container counts whatever the labels are.
  for (const Match& match : forced->match) {
    const JsonView container = containers.find("name", match.container);
    if (!match.container.empty() && container.exists()) return choose(*forced, {container});
  }
  return undetected(pod);
}

}  // namespace hush::inject
