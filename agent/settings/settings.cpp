#include "settings/settings.hpp"

#include <algorithm>

#include <boost/json/serialize.hpp>
#include <fmt/core.h>

#include "base/json.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "settings/table.hpp"

namespace hush::settings {
namespace {

template <class Choice>
std::string_view choice_of(std::string_view setting, Choice choice) {
  return split(find(setting)->form->choices, '|').at(static_cast<std::size_t>(choice));
}

Result<> set(Settings& settings, std::string_view name, std::string_view value, Reach reach,
             DsnCheck check_dsn) {
  const Setting* setting = find(name);
  if (setting == nullptr) return Error{"there is no such setting"};
  if (setting->reach < reach) return Error{"that setting cannot be given there"};
  if (setting->name == "postgres-dsn" && check_dsn != nullptr) {
    if (auto checked = check_dsn(value); !checked) return checked;
  }
  return setting->set(settings, trim(value));
}

}  // namespace

std::string_view name(Mode mode) {
  return choice_of("mode", mode);
}

Resolution resolve(const Settings& flags, const model::Labels& patroni_section,
                   const model::Labels& hush_annotations, DsnCheck check_dsn) {
  Resolution result{flags};
  const auto apply = [&](std::string_view source, std::string_view prefix, std::string_view name,
                         std::string_view value) {
    const auto reach = source == "patroni" ? Reach::cluster : Reach::pod;
    if (const auto outcome = set(result.settings, name, value, reach, check_dsn); !outcome) {
      result.complaints.push_back(fmt::format("ignoring {}{}: {}", prefix, name, outcome.error().message));
    } else if (name == "mode") {
      result.mode_source = source;
    }
  };
  if (const auto text = hush_annotations.find(kSettingsAnnotation.substr(kKeyPrefix.size()));
      text != hush_annotations.end()) {
    const auto object = parse_json(text->second);
    if (!object.is_object())
      result.complaints.emplace_back(
          "ignoring the annotation patroni-hush/settings: it is not a JSON object");
    for (const auto& [name, value] : JsonView(object).members())
      apply("flag", "patroni-hush/settings, key ", name,
            value.is_string() ? JsonView(value).str() : boost::json::serialize(value));
  }
  for (const auto& [name, value] : patroni_section) apply("patroni", "Patroni's setting hush.", name, value);
  for (const auto& [name, value] : hush_annotations) {
    // The prefix is shared with the injector's annotations.
    if (is_live(name)) apply("annotation", "the annotation patroni-hush/", name, value);
  }
  return result;
}

std::string to_string(const Settings& settings) {
  return fmt::format(
      "mode={} lag_threshold={} heartbeat={} pod_refresh={} min_interval={} store={} pass_after_change={} "
      "shutdown_timeout={} log_level={}",
      name(settings.mode), hush::to_string(settings.lag_threshold), hush::to_string(settings.heartbeat),
      settings.pod_refresh ? hush::to_string(*settings.pod_refresh) : "never",
      hush::to_string(settings.min_interval), choice_of("store", settings.store),
      hush::to_string(settings.pass_after_change), hush::to_string(settings.shutdown_timeout),
      choice_of("log-level", settings.log_level));
}

std::string environment_twin(std::string_view flag) {
  std::string name = "HUSH_";
  for (const char c : flag) name += c == '-' ? '_' : static_cast<char>(std::toupper(c));
  return name;
}

}  // namespace hush::settings
