#include "tools/rollout/lock.hpp"

#include <array>
#include <random>

#include <boost/json/serialize.hpp>
#include <fmt/core.h>
#include <unistd.h>

#include "base/names.hpp"
#include "tools/cluster/requests.hpp"
#include "tools/rollout/manifests.hpp"

namespace hush::rollout {
namespace {

namespace json = boost::json;
using std::chrono::system_clock;

constexpr Duration kLength = 15s;
constexpr Duration kRenewal = 3s;

std::string new_holder() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return fmt::format("{}_{}_{:08x}", host.data(), getpid(), std::random_device()());
}

}  // namespace

Lock::Lock(cluster::Session& session, const Identity& identity)
    : session_(session),
      name_(report_name(identity.scope) + "-rollout"),
      collection_(kube::path("coordination.k8s.io/v1", identity.name_space, "leases")),
      path_(kube::path("coordination.k8s.io/v1", identity.name_space, "leases", name_)),
      holder_(new_holder()) {}

Task<bool> Lock::take(const json::value& earlier) {
  json::value metadata = json::object{{"name", name_}};
  copy_fields(JsonView(earlier)["metadata"], metadata, {"resourceVersion"});
  const json::value spec = {{"holderIdentity", holder_},
                            {"leaseDurationSeconds", kLength / 1s},
                            {"renewTime", micro_time(system_clock::now())}};
  const json::value lease = {{"metadata", metadata}, {"spec", spec}};
  try {
    const std::string reply = co_await session_.client().send(earlier.is_null() ? "POST" : "PUT",
                                                              earlier.is_null() ? collection_ : path_,
                                                              kube::kJson, json::serialize(lease));
    lease_ = parse_json(reply);
    renewed_ = Clock::now();
  } catch (const Failure& failure) {
    if (!failure.refused(409)) throw;
  }
  co_return !lease_.is_null();
}

Task<std::optional<std::string>> Lock::acquire(cluster::Interrupt& interrupt) {
  json::value first;
  Instant expiry;
  for (;;) {
    const json::value present = co_await cluster::get_if_exists(session_, path_);
    if (first.is_null()) {
      first = present;
      expiry = Clock::now() + kLength;
    }
    const std::string holder = JsonView(present)["spec"]["holderIdentity"].str();
    const std::string other = holder.empty() ? "unknown" : holder;
    if (!present.is_null() && present != first) co_return other;
    if (present.is_null() || Clock::now() > expiry) {
      const bool taken = co_await take(present);
      if (taken) co_return std::nullopt;
    }
    const Instant next = Clock::now() + 1s;
    const bool going = co_await interrupt.sleep_until(next);
    if (!going) co_return other;
  }
}

Task<> Lock::renew() {
  const json::array patch{
      {{"op", "test"}, {"path", "/spec/holderIdentity"}, {"value", holder_}},
      {{"op", "replace"}, {"path", "/spec/renewTime"}, {"value", micro_time(system_clock::now())}}};
  try {
    const std::string reply = co_await session_.client().send("PATCH", path_, "application/json-patch+json",
                                                              json::serialize(patch));
    lease_ = parse_json(reply);
    renewed_ = Clock::now();
  } catch (const Failure& failure) {
    if (!failure.refused(404) && !failure.refused(422)) throw;
    lease_ = nullptr;
    throw advice("the Lease " + name_ + " was deleted, or taken over by another run");
  }
}

Task<> Lock::renew_if_due() {
  if (Clock::now() - renewed_ >= kRenewal) co_await renew();
}

json::value Lock::as_owner() const {
  return {{"apiVersion", "coordination.k8s.io/v1"},
          {"kind", "Lease"},
          {"name", name_},
          {"uid", JsonView(lease_)["metadata"]["uid"].text()}};
}

Task<> Lock::release() {
  if (lease_.is_null()) co_return;
  try {
    co_await session_.client().send("DELETE", path_, kube::kJson, json::serialize(delete_unchanged(lease_)));
  } catch (const Failure&) {
    co_return;
  }
}

}  // namespace hush::rollout
