#include "model/timing.hpp"

#include "base/text.hpp"

namespace hush::model {

Timing effective(Timing stored, std::string_view patroni_version) {
  stored.known = true;
  const auto parts = split(patroni_version, '.');
  const auto major = parse_integer<int>(parts[0]);
  const auto minor = parts.size() > 1 ? parse_integer<int>(parts[1]) : std::nullopt;
  if (major && minor && std::pair(*major, *minor) < std::pair(3, 2)) return stored;

  stored.ttl = std::max<Duration>(stored.ttl, 20s);
  const auto longest_retry = std::chrono::floor<std::chrono::seconds>((stored.ttl - 1s) / 2);
  stored.retry_timeout = std::max<Duration>(stored.retry_timeout, 3s);
  const bool fits = stored.retry_timeout <= longest_retry;
  if (!fits) stored.retry_timeout = longest_retry;
  stored.loop_wait =
      fits ? std::clamp<Duration>(stored.loop_wait, 1s, stored.ttl - 2 * stored.retry_timeout) : 1s;
  return stored;
}

}  // namespace hush::model
