#include "sidecar/gate/absorber.hpp"

#include "sidecar/peers/frames.hpp"

namespace hush::gate {

using rules::Obstacle;
using rules::Reason;

Absorber::Passed::Passed(Absorber& absorber, bool sets_status)
    : absorber_(absorber), write_(absorber.mirror_), sets_status_(sets_status) {}

void Absorber::Passed::answered(unsigned status, std::string_view body) {
  // A 5xx, such as a timeout, may still have been applied.
  if (status / 100 == 4) write_.refused();
  if (status / 100 != 2) return;
  if (sets_status_) absorber_.last_written_ = Clock::now();
  if (auto pod = rules::parse_pod(body)) {
    version_ = pod->version;
    write_.applied(*std::move(pod));
  }
}

Absorber::Passed::~Passed() {
  if (!sets_status_) return;
  // Not before now, or the old annotation would be on show while the write is in flight.
  absorber_.mirror_.lift(absorber_.mirror_.self().name);
  absorber_.links_.withdraw(version_);
  absorber_.awaiting_resend_since_.reset();
}

Absorber::Absorber(mirror::Mirror& mirror, mirror::Feed& feed, peers::Links& links, const rules::Live& live,
                   metrics::Counters& counters)
    : mirror_(mirror), feed_(feed), links_(links), live_(live), counters_(counters) {}

std::optional<Reason> Absorber::why_no_candidate(const rules::PodWrite& write) const {
  const auto& pod = mirror_.self();
  if (write.patch.status && write.patch.status->size() > peers::kLargestStatus) return Reason::unsupported;
  return rules::why_no_candidate(write, pod, mirror_.members().shown_status(pod));
}

bool Absorber::refresh_due(Duration slack) const {
  const auto& period = live_.settings.pod_refresh;
  return period && Clock::now() - last_written_ >= *period + slack;
}

Task<std::optional<Obstacle>> Absorber::why_pass(const rules::PodWrite& write) {
  // What must be passed whatever the peers say is never kept waiting.
  const auto local_objection = [&]() -> std::optional<Obstacle> {
    auto reason = why_no_candidate(write);
    if (!reason) reason = feed_.why_not_showing();
    if (!reason && refresh_due(0s)) reason = Reason::refresh;
    return reason ? std::optional(Obstacle{*reason}) : std::nullopt;
  };
  const std::optional<Obstacle> in_flight = Obstacle{Reason::write_in_flight};
  const auto deadline = Clock::now() + live_.timing.patience();

  const std::function<bool()> decided = [&] { return local_objection() || !mirror_.settling(); };
  co_await mirror_.changed().wait_until(decided, deadline);
  if (auto objection = local_objection()) co_return objection;
  if (!mirror_.settled() || offering_) co_return in_flight;

  const auto annotation = *mirror_.self().status;
  const auto writes = mirror_.writes_begun();
  offering_ = true;
  auto refusal = co_await links_.offer(annotation, *write.patch.status, deadline);
  offering_ = false;
  if (refusal) {
    last_refusal_.emplace(*refusal, Clock::now());
    co_return refusal;
  }
  // The pod may have moved on while the peers were answering.
  if (writes != mirror_.writes_begun() || annotation != mirror_.self().status) co_return in_flight;
  co_return local_objection();
}

Task<std::optional<std::string>> Absorber::consider(const rules::PodWrite& write) {
  if (const auto obstacle = co_await why_pass(write)) {
    ++counters_.passed.at(static_cast<std::size_t>(obstacle->reason));
    log::debug("passed a write to the pod: {}", obstacle->sentence());
    co_return std::nullopt;
  }
  ++counters_.absorbed;
  last_refusal_.reset();
  awaiting_resend_since_.reset();
  mirror_.lay(mirror_.self(), *write.patch.status);
  set_not_hushed(std::nullopt);
  co_return mirror_.members().pod_json(mirror_.self());
}

std::optional<Obstacle> Absorber::standing_obstacle() const {
  if (const auto reason = feed_.why_not_showing()) return Obstacle{*reason};
  if (auto obstacle = links_.known_obstacle()) return obstacle;
  // A peer that refuses every offer looks well between them.
  if (last_refusal_ && Clock::now() - last_refusal_->second < 2 * live_.timing.loop_wait)
    return last_refusal_->first;
  return std::nullopt;
}

void Absorber::set_not_hushed(const std::optional<Obstacle>& obstacle) {
  if (obstacle == not_hushed_) return;
  not_hushed_ = obstacle;
  if (!obstacle) {
    log::info("absorbing position-only patches");
    return;
  }
  const auto detail = links_.detail(*obstacle);
  const bool expected = obstacle->reason == Reason::observe || obstacle->reason == Reason::starting;
  log::write(expected ? log::Level::info : log::Level::warn,
             fmt::format("not absorbing ({}): {}{}{}", name(obstacle->reason), obstacle->sentence(),
                         detail.empty() ? "" : ": ", detail));
}

void Absorber::review() {
  const auto obstacle = standing_obstacle();
  // An obstacle is news once it has been seen twice. Most are gone by then, such as the gap between the
  // mirror's return and Patroni's next list.
  if (obstacle == std::exchange(last_seen_, obstacle) || !obstacle) set_not_hushed(obstacle);

  const auto loop = live_.timing.loop_wait;
  const auto& name = mirror_.self().name;
  if (mirror_.members().overlaid(name) && !offering_ && (obstacle || refresh_due(2 * loop))) {
    // Patroni sends its status only if that differs from what it is shown. Now it will.
    mirror_.lift(name);
    awaiting_resend_since_ = Clock::now();
  }
  if (awaiting_resend_since_ && !mirror_.live()) awaiting_resend_since_ = Clock::now();
  if (awaiting_resend_since_ && !offering_ && Clock::now() - *awaiting_resend_since_ > 3 * loop) {
    // It has not, so its status may be the annotation again, and the peers would be showing too much.
    links_.withdraw({});
    awaiting_resend_since_.reset();
  }
}

}  // namespace hush::gate
