#include "injector/webhook/review.hpp"

#include <boost/json/serialize.hpp>

#include "base/documents/documents.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "injector/webhook/json_patch.hpp"
#include "net/certificates.hpp"

namespace hush::webhook {
namespace {

namespace json = boost::json;

constexpr std::string_view kApiVersion = "admission.k8s.io/v1";

bool creates_pod(const json::value& request) {
  return text_at(request, "operation") == "CREATE" &&
         text_at(object_at(request, {"kind"}), "kind") == "Pod" && text_at(request, "subResource").empty() &&
         field(request, "object") != nullptr;
}

void describe(const json::value& request, Review& review) {
  const json::value& metadata = object_at(request, {"object", "metadata"});
  const std::string_view name =
      text_at(metadata, field(metadata, "name") != nullptr ? "name" : "generateName");
  review.pod = std::string(text_at(request, "namespace")) + '/' + std::string(name);
  const json::value& annotations = object_at(metadata, {"annotations"});
  review.repeated = field(annotations, review.skipped ? kSkippedAnnotation : kInjectedAnnotation) != nullptr;
}

void mutate(const json::value& request, const inject::Config& config, json::value& response, Review& review) {
  const json::value& pod = request.at("object");
  const inject::Outcome outcome = inject::inject(pod, config, inject::Stage::admission);
  review.preset = outcome.preset;
  review.skipped = outcome.skipped;
  if (outcome.skipped && outcome.skipped->reason == inject::SkipReason::malformed) {
    review.pod = "a pod";
  } else {
    describe(request, review);
  }

  if (const json::array patch = json_patch(pod, outcome.pod); !patch.empty()) {
    set(response, "patchType", "JSONPatch");
    set(response, "patch", json::string(net::to_base64(json::serialize(patch))));
  }
  // In a namespace that has opted in, pods without Patroni are nothing to warn of.
  if (outcome.skipped && outcome.skipped->reason != inject::SkipReason::no_patroni) {
    const std::string warning = "patroni-hush was not injected: " + printable(outcome.skipped->text());
    set(response, "warnings", one(json::string(warning)));
  }
}

}  // namespace

Result<Review> review(std::string_view body, const inject::Config& config) try {
  const json::value message = read_json(body);
  const json::value& request = object_at(message, {"request"});
  if (text_at(message, "apiVersion") != kApiVersion || text_at(request, "uid").empty()) {
    return Error{"expected an AdmissionReview of admission.k8s.io/v1, with a request and its uid"};
  }
  Review review;
  json::value response = {{"uid", text_at(request, "uid")}, {"allowed", true}};
  if (creates_pod(request) && !inject::opted_out(request.at("object")))
    mutate(request, config, response, review);
  review.reply = json::serialize(
      json::value{{"apiVersion", kApiVersion}, {"kind", "AdmissionReview"}, {"response", response}});
  return review;
} catch (const Failure& error) {
  return Error{error.what()};
}

}  // namespace hush::webhook
