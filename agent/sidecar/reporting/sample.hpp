#pragma once

#include <optional>
#include <string>

#include "model/status.hpp"

namespace hush::reporting {

// What a probe found out about this member.
struct Sample {
  std::string role = "unknown";
  std::string state = "unknown";
  std::optional<std::uint32_t> timeline;
  std::optional<Lsn> current;   // on a primary
  std::optional<Lsn> received;  // on a standby
  std::optional<Lsn> replayed;

  bool has_position() const { return current || replayed; }
  bool operator==(const Sample&) const = default;
};

// Patroni knows best what the member is, and PostgreSQL where it is. Either alone is enough, and the
// member's last `status` fills in what PostgreSQL cannot know or does not tell an unprivileged user.
Sample combine(const std::optional<Sample>& patroni, const std::optional<Sample>& postgres,
               const std::optional<model::Status>& status);

}  // namespace hush::reporting
