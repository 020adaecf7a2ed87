#include "injector/inject/settings.hpp"

#include <boost/json/serialize.hpp>

#include "base/text.hpp"
#include "injector/inject/address.hpp"
#include "settings/table.hpp"

namespace hush::inject {

PostgresLogin parse_postgres_login(std::string_view text) {
  constexpr std::string_view kSecret = "secret/";
  if (text == "socket") return {PostgresLogin::Kind::socket, {}};
  // YAML reads a bare `off` as false.
  if (text == "off" || text == "false") return {};
  if (text.starts_with(kSecret) && is_dns_name(text.substr(kSecret.size()))) {
    return {PostgresLogin::Kind::secret, std::string(text.substr(kSecret.size()))};
  }
  throw bad_input("`postgres` must be socket, off or secret/NAME");
}

void check_agent_setting(std::string_view name, std::string_view value, DsnCheck check_dsn) {
  const settings::Setting* setting = settings::find(name);
  if (setting == nullptr || setting->reach == settings::Reach::flag)
    throw bad_input("there is no setting `" + std::string(name) + "`");
  const auto checked =
      name == "postgres-dsn" && check_dsn != nullptr ? check_dsn(value) : setting->check(value);
  if (!checked) throw bad_input("`" + std::string(name) + "`: " + checked.error().message);
}

std::string settings_text(const AgentSettings& checked) {
  json::object values;
  for (const auto& [name, given] : checked) {
    const settings::Setting& setting = *settings::find(name);
    const std::string value = setting.canonical(given);
    if (value != setting.canonical(setting.default_value)) values[name] = value;
  }
  return json::serialize(values);
}

void check_image(std::string_view image) {
  if (image.empty() || image.find_first_of(" \t\r\n") != std::string_view::npos)
    throw bad_input(in_quotes(image) + " is not an image reference");
}

}  // namespace hush::inject
