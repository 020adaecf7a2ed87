#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "injector/inject/preset.hpp"

// The settings that both the configuration and a pod's annotations can hold.
namespace hush::inject {

// How the agent logs in to PostgreSQL.
struct PostgresLogin {
  enum class Kind : std::uint8_t { socket, off, secret };

  Kind kind = Kind::off;
  std::string secret;
};

// "socket", "off" or "secret/NAME". Throws Failure.
PostgresLogin parse_postgres_login(std::string_view text);

// Only libpq can judge a connection string, and the injector does not link it. Null accepts any.
using DsnCheck = Result<> (*)(std::string_view dsn);

// Throws Failure unless this is a flag of the agent that users may set, with a value that it takes.
void check_agent_setting(std::string_view name, std::string_view value, DsnCheck check_dsn);

// The annotation patroni-hush/settings. Settings that have the same effect give the same text.
std::string settings_text(const AgentSettings& checked);

// Throws Failure for what the API server would refuse as an image.
void check_image(std::string_view image);

}  // namespace hush::inject
