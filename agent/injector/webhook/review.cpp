#include "injector/webhook/review.hpp"

#include <boost/json/serialize.hpp>

#include "base/base64.hpp"
#include "base/documents/documents.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "injector/inject/container.hpp"
#include "injector/webhook/json_patch.hpp"
#include "injector/webhook/readiness.hpp"

namespace hush::webhook {
namespace {

constexpr std::string_view kApiVersion = "admission.k8s.io/v1";

bool creates_pod(JsonView request) {
  return request["operation"].text() == "CREATE" && request["kind"]["kind"].text() == "Pod" &&
         request["subResource"].text().empty() && request["object"].exists();
}

bool updates_pod_status(JsonView request) {
  return request["operation"].text() == "UPDATE" && request["kind"]["kind"].text() == "Pod" &&
         request["subResource"].text() == "status" && request["object"].exists();
}

void set_patch(json::value& response, const json::value& before, const json::value& after) {
  const json::array patch = json_patch(before, after);
  if (patch.empty()) return;
  set(response, "patchType", "JSONPatch");
  set(response, "patch", json::string(encode_base64(json::serialize(patch))));
}

// A full quota refuses a dry run after the webhooks, and so hides what they did. A dry run that asks for a
// preview is refused here instead, with the injected pod as the message. That may reach the audit log, so the
// variables of the pod's own containers are left out.
void refuse_with_preview(json::value pod, json::value& response) {
  for (const std::string_view list : {"initContainers", "containers"}) {
    for (json::value& container : ensure_list(ensure_object(pod, {"spec"}), list)) {
      if (container.is_object() && !inject::is_ours(container)) container.get_object().erase("env");
    }
  }
  set(response, "allowed", false);
  set(response, "status", {{"code", 400}, {"message", "preview:" + encode_base64(json::serialize(pod))}});
}

void mutate(JsonView request, const inject::Config& config, json::value& response, Review& review) {
  const json::value& pod = request["object"].value();
  if (inject::opted_out(pod)) return;
  const inject::Outcome outcome = inject::inject(pod, config, inject::Stage::admission);
  const JsonView view = pod;
  if (request["dryRun"].is_true() && view.annotation("patroni-hush/preview").exists()) {
    refuse_with_preview(outcome.pod, response);
    return;
  }
  set_patch(response, pod, outcome.pod);

  review.preset = outcome.preset;
  review.skipped = outcome.skipped;
  review.pod = request["namespace"].str() + '/' +
               (view.name().empty() ? view["metadata"]["generateName"].str() : view.name());
  review.repeated = view.annotation(review.skipped ? kSkippedAnnotation : kInjectedAnnotation).exists();
  // In a namespace that has opted in, pods without Patroni are nothing to warn of.
  if (outcome.skipped && outcome.skipped->reason != inject::SkipReason::no_patroni) {
    const std::string warning = "patroni-hush was not injected: " + printable(outcome.skipped->text());
    set(response, "warnings", one(json::string(warning)));
  }
}

// Parsing costs dozens of bytes for each value, however short its text. A pod has a few thousand.
void limit_values(std::string_view body) {
  constexpr std::ptrdiff_t kMostValues = 250'000;
  if (std::ranges::count_if(body, [](char c) { return c == ',' || c == '[' || c == '{'; }) > kMostValues)
    throw bad_input("the review holds more than " + std::to_string(kMostValues) + " values");
}

Result<Review> answer(std::string_view body, bool (*concerns_us)(JsonView request),
                      const std::function<void(JsonView, json::value&, Review&)>& handle) try {
  limit_values(body);
  const json::value message = read_json(body);
  const JsonView request = JsonView(message)["request"];
  if (JsonView(message)["apiVersion"].text() != kApiVersion || request["uid"].text().empty()) {
    return Error{"expected an AdmissionReview of admission.k8s.io/v1, with a request and its uid"};
  }
  Review review;
  json::value response = {{"uid", request["uid"].text()}, {"allowed", true}};
  if (concerns_us(request)) handle(request, response, review);
  review.reply = json::serialize(
      json::value{{"apiVersion", kApiVersion}, {"kind", "AdmissionReview"}, {"response", response}});
  return review;
} catch (const Failure& error) {
  return Error{error.what()};
}

}  // namespace

Result<Review> review(std::string_view body, const inject::Config& config, const LimitRanges& limit_ranges) {
  return answer(body, creates_pod, [&](JsonView request, json::value& response, Review& review) {
    inject::Config local = config;
    if (limit_ranges) local.limit_ranges = limit_ranges(request["namespace"].text());
    mutate(request, local, response, review);
  });
}

Result<Review> review_repair(std::string_view body) {
  return answer(body, creates_pod, [](JsonView request, json::value& response, Review& /*review*/) {
    const json::value& pod = request["object"].value();
    set_patch(response, pod, inject::keep_as_sidecars(pod));
  });
}

Result<Review> review_status(std::string_view body) {
  return answer(body, updates_pod_status, [](JsonView request, json::value& response, Review& review) {
    const json::value& pod = request["object"].value();
    set_patch(response, pod, ready_without_us(pod, request["oldObject"]));
    review.kept_ready = JsonView(response)["patch"].exists();
  });
}

}  // namespace hush::webhook
