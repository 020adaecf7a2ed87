#include "injector/webhook/certificate.hpp"

#include <boost/json/serialize.hpp>

#include "base/base64.hpp"
#include "base/documents/documents.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "net/certificates.hpp"

namespace hush::webhook {
namespace {

// After a new certificate, the old CA stays trusted until every replica has had several chances to follow.
constexpr Duration kHandover = 30s;
constexpr unsigned kConflict = 409;

std::string decoded(JsonView parent, std::string_view key) {
  const auto bytes = decode_base64(parent[key].text());
  return bytes ? *bytes : "";
}

// Serves the Secret's certificate and returns its CA. Returns nothing if the Secret holds no usable one.
std::optional<std::string> adopt(const json::value& secret, Certificate& certificate) {
  const JsonView data = JsonView(secret)["data"];
  std::string ca = decoded(data, "ca.crt");
  if (!net::check_certificates(ca) ||
      !certificate.offer({decoded(data, "tls.crt"), decoded(data, "tls.key")}))
    return std::nullopt;
  return ca;
}

void fill(json::value& secret, const SharedCertificate::Names& names) {
  const auto issued =
      net::issue_server_identity("patroni-hush webhook", {names.service + '.' + names.name_space + ".svc"});
  if (!issued) throw Failure(issued.error().message);
  set(secret, "data",
      {{"ca.crt", encode_base64(issued->ca)},
       {"tls.crt", encode_base64(issued->server.certificate)},
       {"tls.key", encode_base64(issued->server.key)}});
}

// Returns the patch that makes every webhook trust `ca`, or "" if they all do.
std::string bundle_patch(const json::value& configuration, const std::string& ca, bool handing_over) {
  json::array webhooks;
  for (const JsonView webhook : JsonView(configuration)["webhooks"].items()) {
    const std::string bundle = decoded(webhook["clientConfig"], "caBundle");
    if (bundle == ca || (handing_over && bundle.find(ca) != std::string::npos)) continue;
    const json::object client = {{"caBundle", encode_base64(handing_over ? ca + bundle : ca)}};
    webhooks.push_back({{"name", webhook["name"].text()}, {"clientConfig", client}});
  }
  return webhooks.empty() ? "" : json::serialize(json::object{{"webhooks", webhooks}});
}

}  // namespace

Result<> Certificate::offer(const net::Identity& identity) {
  if (context_ && identity.certificate == identity_.certificate && identity.key == identity_.key) return {};
  auto context = net::TlsContext::server(identity);
  if (!context) return context.error();
  identity_ = identity;
  context_ = std::move(*context);
  log::info("serving the certificate {}", net::fingerprint(identity));
  return {};
}

Result<> load_from_folder(const std::filesystem::path& folder, Certificate& certificate) {
  const auto chain = os::read_file(folder / "tls.crt");
  if (!chain) return chain.error();
  const auto key = os::read_file(folder / "tls.key");
  if (!key) return key.error();
  return certificate.offer({*chain, *key});
}

Task<> SharedCertificate::refresh(Certificate& certificate) {
  std::string ca = co_await load_or_issue(certificate);
  if (ca != ca_) {
    ca_ = std::move(ca);
    ca_since_ = Clock::now();
  }
  co_await publish_ca(names_.webhook_configuration);
  if (!names_.repair_configuration.empty()) co_await publish_ca(names_.repair_configuration);
}

Task<std::string> SharedCertificate::load_or_issue(Certificate& certificate) {
  const std::string path = kube::path("v1", names_.name_space, "secrets", names_.secret);
  json::value secret = read_json(co_await api_.get(path));
  if (auto ca = adopt(secret, certificate)) co_return *ca;

  fill(secret, names_);
  try {
    // The update carries the version that was read, so of two replicas only one succeeds.
    co_await api_.send("PUT", path, kube::kJson, json::serialize(secret));
  } catch (const Failure& error) {
    if (!error.refused(kConflict)) throw;
  }
  secret = read_json(co_await api_.get(path));
  if (auto ca = adopt(secret, certificate)) co_return *ca;
  throw Failure("something else keeps emptying the Secret " + names_.secret);
}

Task<> SharedCertificate::publish_ca(const std::string& name) {
  const std::string path =
      kube::path("admissionregistration.k8s.io/v1", "", "mutatingwebhookconfigurations", name);
  const json::value configuration = read_json(co_await api_.get(path));
  const std::string patch = bundle_patch(configuration, ca_, Clock::now() - ca_since_ < kHandover);
  if (patch.empty()) co_return;
  co_await api_.send("PATCH", path, kube::kStrategicMergePatch, patch);
  log::info("wrote the CA to the webhook configuration {}", name);
}

}  // namespace hush::webhook
