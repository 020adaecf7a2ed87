#include "cli/injected.hpp"

#include <cstdlib>
#include <memory>

#include "base/files.hpp"
#include "base/names.hpp"
#include "settings/annotations.hpp"
#include "settings/table.hpp"

namespace hush::cli {
namespace {

void set_flags(const Command& command, const model::Labels& values) {
  for (const auto& [name, value] : values) {
    const Flag* flag = find_flag(command, "--" + name);
    if (flag == nullptr) continue;
    if (const auto set = flag->set(value); !set) log::warn("ignoring {}: {}", name, set.error().message);
  }
}

model::Labels annotated_settings() {
  const auto annotations =
      settings::parse_annotations(os::read_file(settings::kAnnotationsFile).value_or(""));
  model::Labels values = settings::injected_settings(annotations);
  for (const auto& [name, value] : annotations) {
    if (!settings::is_live(name)) values[name] = value;
  }
  std::erase_if(values, [](const auto& each) {
    const settings::Setting* setting = settings::find(each.first);
    return setting == nullptr || setting->reach == settings::Reach::flag;
  });
  return values;
}

// The injector cannot see into Patroni's `envFrom`, so it asks each source for the superuser's name.
void adopt_superuser() {
  constexpr int kMostSources = 64;
  for (int number = 0; number < kMostSources; ++number) {
    const char* name = std::getenv(fmt::format("HUSH_SUPERUSER_{}", number).c_str());
    if (name != nullptr && *name != '\0') ::setenv("PGUSER", name, 1);
  }
}

}  // namespace

Command with_injected_flag(Command command) {
  const auto plain = std::make_shared<const Command>(command);
  const auto injected = std::make_shared<bool>(false);
  const Setter set_defaults = [=](std::string_view text) {
    auto set = into(*injected)(text);
    if (!*injected) return set;
    set_flags(*plain, {{"fail-open", "true"},
                       {"service-account-dir", std::string(kAccountDir)},
                       {"state-dir", std::string(kStateDir)},
                       {"trust-dir", std::string(kTrustDir)}});
    adopt_superuser();
    return set;
  };
  // It comes first, so that the other flags outweigh what it sets.
  command.flags.insert(
      command.flags.begin(),
      {"--injected", "", "use the injector's folders, the pod's annotations, and --fail-open", set_defaults});
  command.run_with_errors = [=](const std::vector<std::string>& errors) {
    if (*injected) set_flags(*plain, annotated_settings());
    return plain->run_with_errors(errors);
  };
  command.run = [run = command.run_with_errors] { return run({}); };
  return command;
}

}  // namespace hush::cli
