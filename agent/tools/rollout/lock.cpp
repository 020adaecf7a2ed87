#include "tools/rollout/lock.hpp"

#include <array>
#include <random>

#include <boost/json/serialize.hpp>
#include <fmt/core.h>
#include <unistd.h>

#include "base/names.hpp"
#include "tools/rollout/manifests.hpp"
#include "tools/rollout/observer.hpp"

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
      name_(report_name(identity.name) + "-rollout"),
      collection_(kube::path("coordination.k8s.io/v1", identity.name_space, "leases")),
      path_(kube::path("coordination.k8s.io/v1", identity.name_space, "leases", name_)),
      holder_(new_holder()) {}

Task<bool> Lock::take(const json::value& earlier) {
  const std::string method = earlier.is_null() ? "POST" : "PUT";
  const std::string path = earlier.is_null() ? collection_ : path_;
  const std::string body = json::serialize(lock_lease(name_, holder_, kLength, system_clock::now(), earlier));
  try {
    const std::string reply = co_await session_.client().send(method, path, kube::kJson, body);
    lease_ = parse_json(reply);
    renewed_ = Clock::now();
  } catch (const Failure& failure) {
    if (!failure.refused(409)) throw;
  }
  co_return !lease_.is_null();
}

Task<std::string> Lock::acquire(cluster::Interrupt& interrupt) {
  json::value first;
  Instant expiry;
  for (;;) {
    const json::value present = co_await get_if_exists(session_, path_);
    if (first.is_null()) {
      first = present;
      expiry = Clock::now() + kLength;
    }
    const std::string holder = JsonView(present)["spec"]["holderIdentity"].str();
    const std::string other = holder.empty() ? "unknown" : holder;
    if (!present.is_null() && present != first) co_return other;
    if (present.is_null() || Clock::now() > expiry) {
      const bool taken = co_await take(present);
      if (taken) co_return "";
    }
    const Instant next = Clock::now() + 1s;
    const bool going = co_await interrupt.sleep_until(next);
    if (!going) co_return other;
  }
}

Task<> Lock::renew() {
  const std::string method = "PATCH";
  const std::string body = json::serialize(lock_renewal(holder_, system_clock::now()));
  try {
    const std::string reply =
        co_await session_.client().send(method, path_, "application/json-patch+json", body);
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

Task<> Lock::release() {
  if (lease_.is_null()) co_return;
  const std::string method = "DELETE";
  const std::string body = json::serialize(delete_unchanged(lease_));
  try {
    co_await session_.client().send(method, path_, kube::kJson, body);
  } catch (const Failure&) {
    co_return;
  }
}

}  // namespace hush::rollout
