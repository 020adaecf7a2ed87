#include "tools/rollout/trial.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "base/json_edit.hpp"
#include "base/names.hpp"
#include "tools/rollout/manifests.hpp"
#include "tools/snapshot/objects.hpp"
#include "tools/terminal/human.hpp"

namespace hush::rollout {
namespace {

constexpr std::string_view kTrialName = "patroni-hush-trial";

// With its real value, Patroni or an operator would take the trial pod for a member.
bool marks_a_member(const Identity& identity, std::string_view label) {
  constexpr std::array kOperators{"postgres-operator.crunchydata.com/", "stackgres.io/",
                                  "cpo.opensource.cybertec.at/"};
  return identity.key.contains(label) || std::ranges::any_of(kOperators, [&](const char* prefix) {
           return label.find(prefix) != label.npos;
         });
}

json::value trial_metadata(const Identity& identity, JsonView model, Likeness likeness) {
  json::object labels = {{"app.kubernetes.io/name", kTrialName}};
  for (const auto& label : (likeness == Likeness::none ? JsonView() : model["labels"]).members()) {
    const bool real = likeness >= Likeness::labels && !marks_a_member(identity, label.key());
    labels[label.key()] = real ? label.value() : json::value(kTrialName);
  }
  labels.erase(kAgentLabel);
  labels[kInjectKey] = "false";
  labels["sidecar.istio.io/inject"] = "false";
  json::value metadata = {{"generateName", std::string(kTrialName) + '-'},
                          {"namespace", identity.name_space},
                          {"labels", labels}};
  if (likeness == Likeness::annotations) copy_fields(model, metadata, {"annotations"});
  return metadata;
}

}  // namespace

std::vector<TrialStyle> trial_styles(JsonView wanted) {
  const std::string admitted = image_of(wanted, kSidecar);
  const std::string requested = requested_image(wanted);
  std::vector<TrialStyle> styles;
  for (const Likeness likeness :
       {Likeness::none, Likeness::label_keys, Likeness::labels, Likeness::annotations}) {
    styles.push_back({likeness, admitted});
    if (requested != admitted) styles.push_back({likeness, requested});
  }
  return styles;
}

json::value trial_pod(const Identity& identity, const Manifests& manifests, const TrialStyle& style,
                      bool scheduled) {
  const JsonView present = manifests.pod;
  const JsonView wanted = manifests.next;
  json::value container = {{"name", kTrialContainer}, {"image", style.image}, {"args", one("--version")}};
  copy_fields(snapshot::container_of(style.image.empty() ? present : wanted, kSidecar), container,
              {"imagePullPolicy", "resources", "securityContext"});

  // No Service gets it as an endpoint, because nothing opens this gate.
  json::value spec = {{"readinessGates", one(json::object{{"conditionType", "patroni-hush/never"}})},
                      {"restartPolicy", "Never"},
                      {"automountServiceAccountToken", false},
                      {"terminationGracePeriodSeconds", 1}};
  if (style.image.empty()) {
    const auto own = wanted["spec"]["containers"].items();
    set(container, "image", (own.empty() ? JsonView() : JsonView(own.front()))["image"].text());
    set(container, "command", one("true"));
  } else {
    // Where the agent is in the member's pod, since a mirror may treat init containers differently.
    set(spec, "initContainers", one(container));
  }
  set(container, "name", "main");
  set(spec, "containers", one(container));
  // A running pod pulls with the Secrets that it has.
  copy_fields((scheduled ? wanted : present)["spec"], spec,
              {"imagePullSecrets", "serviceAccountName", "securityContext", "tolerations", "runtimeClassName",
               "schedulerName", "nodeSelector"});

  const json::value node = present["spec"]["nodeName"].copy();
  // The member's anti-affinity would keep a pod with its labels off its node.
  const bool repelled =
      style.likeness >= Likeness::labels &&
      present["spec"]["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
          .exists();
  if (scheduled && !repelled) {
    const json::value is_node = {{"key", "metadata.name"}, {"operator", "In"}, {"values", one(node)}};
    set(ensure_object(spec, {"affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution"}),
        "nodeSelectorTerms", one(json::object{{"matchFields", one(is_node)}}));
  } else {
    set(spec, "nodeName", node);
  }
  const JsonView model = JsonView(manifests.stateful_set)["spec"]["template"]["metadata"];
  return {{"apiVersion", "v1"},
          {"kind", "Pod"},
          {"metadata", trial_metadata(identity, model, style.likeness)},
          {"spec", spec}};
}

Trial judge_trial(JsonView pod, Clock::duration age, Duration timeout) {
  const std::string image = image_of(pod, kTrialContainer);
  const JsonView scheduled = pod["status"]["conditions"].find("type", "PodScheduled");
  if (scheduled["reason"].text() == "Unschedulable")
    return {true, fmt::format("no pod can be scheduled ({})", scheduled["message"].text())};
  if (image.empty() && pod["spec"]["nodeName"].exists()) return {true, ""};

  // Not the pod's phase: another webhook may have added a container that never ends.
  const JsonView status = pod["status"]["initContainerStatuses"].find("name", kTrialContainer);
  if (const auto code = status["state"]["terminated"]["exitCode"].integer())
    return {true, *code == 0 ? "" : fmt::format("{} does not run (exit code {})", image, *code)};
  if (const std::string stuck = snapshot::parse_container(pod, kTrialContainer).fault; !stuck.empty()) {
    const std::string_view message = status["state"]["waiting"]["message"].text();
    return {true,
            fmt::format("{} does not start ({}{}{})", image, stuck, message.empty() ? "" : ": ", message)};
  }
  if (pod["status"]["phase"].text() == "Failed")
    return {true, fmt::format("the kubelet refused a pod ({})", pod["status"]["message"].text())};
  if (age > timeout)
    return {true, fmt::format("a trial pod did not run within {}", terminal::duration(timeout))};
  return {};
}

}  // namespace hush::rollout
