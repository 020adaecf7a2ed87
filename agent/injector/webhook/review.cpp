#include "injector/webhook/review.hpp"

#include <boost/json/serialize.hpp>

#include "base/base64.hpp"
#include "base/documents/documents.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "injector/webhook/json_patch.hpp"

namespace hush::webhook {
namespace {

constexpr std::string_view kApiVersion = "admission.k8s.io/v1";

bool creates_pod(JsonView request) {
  return request["operation"].text() == "CREATE" && request["kind"]["kind"].text() == "Pod" &&
         request["subResource"].text().empty() && request["object"].exists();
}

void set_patch(json::value& response, const json::value& before, const json::value& after) {
  const json::array patch = json_patch(before, after);
  if (patch.empty()) return;
  set(response, "patchType", "JSONPatch");
  set(response, "patch", json::string(encode_base64(json::serialize(patch))));
}

void mutate(JsonView request, const inject::Config& config, json::value& response, Review& review) {
  const json::value& pod = request["object"].value();
  if (inject::opted_out(pod)) return;
  const inject::Outcome outcome = inject::inject(pod, config, inject::Stage::admission);
  set_patch(response, pod, outcome.pod);

  const JsonView view = pod;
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

Result<Review> answer(std::string_view body,
                      const std::function<void(JsonView, json::value&, Review&)>& on_new_pod) try {
  const json::value message = read_json(body);
  const JsonView request = JsonView(message)["request"];
  if (JsonView(message)["apiVersion"].text() != kApiVersion || request["uid"].text().empty()) {
    return Error{"expected an AdmissionReview of admission.k8s.io/v1, with a request and its uid"};
  }
  Review review;
  json::value response = {{"uid", request["uid"].text()}, {"allowed", true}};
  if (creates_pod(request)) on_new_pod(request, response, review);
  review.reply = json::serialize(
      json::value{{"apiVersion", kApiVersion}, {"kind", "AdmissionReview"}, {"response", response}});
  return review;
} catch (const Failure& error) {
  return Error{error.what()};
}

}  // namespace

Result<Review> review(std::string_view body, const inject::Config& config, const LimitRanges& limit_ranges) {
  return answer(body, [&](JsonView request, json::value& response, Review& review) {
    inject::Config local = config;
    if (limit_ranges) local.limit_ranges = limit_ranges(request["namespace"].text());
    mutate(request, local, response, review);
  });
}

Result<Review> review_repair(std::string_view body) {
  return answer(body, [](JsonView request, json::value& response, Review& /*review*/) {
    const json::value& pod = request["object"].value();
    set_patch(response, pod, inject::keep_as_sidecars(pod));
  });
}

}  // namespace hush::webhook
