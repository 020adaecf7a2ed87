#include "injector/inject/manifests.hpp"

namespace hush::inject {
namespace {

void visit(json::value& object, std::string_view implied_kind, const Config& config,
           std::vector<WorkloadReport>& reports) {
  if (!object.is_object() || (field(object, "kind") == nullptr && implied_kind.empty())) {
    throw bad_input("not a Kubernetes object: it has no `kind`");
  }
  const std::string kind(field(object, "kind") != nullptr ? text_at(object, "kind") : implied_kind);
  constexpr std::string_view kList = "List";
  if (kind.ends_with(kList) && field(object, "items") != nullptr) {
    // The items of a PodList need not repeat their kind.
    const std::string item_kind = kind.substr(0, kind.size() - kList.size());
    for (json::value& item : ensure_list(object, "items")) visit(item, item_kind, config, reports);
    return;
  }
  if (kind != "Pod" && kind != "StatefulSet") return;

  const std::string name = kind + '/' + std::string(text_at(object_at(object, {"metadata"}), "name"));
  Outcome outcome =
      inject(kind == "Pod" ? object : object_at(object, {"spec", "template"}), config, Stage::manifest);
  reports.push_back({name, outcome.skipped});
  if (kind == "Pod") {
    object = std::move(outcome.pod);
  } else if (!outcome.skipped) {
    // A skipped template gets no annotation: that alone would restart its pods.
    object.at("spec").at("template") = std::move(outcome.pod);
  }
}

}  // namespace

std::vector<WorkloadReport> inject_manifests(std::vector<json::value>& documents, const Config& config) {
  std::vector<WorkloadReport> reports;
  for (std::size_t index = 0; index < documents.size(); ++index) {
    try {
      visit(documents[index], {}, config, reports);
    } catch (const Failure& error) {
      throw bad_input("document " + std::to_string(index + 1) + ": " + error.what());
    }
  }
  return reports;
}

}  // namespace hush::inject
