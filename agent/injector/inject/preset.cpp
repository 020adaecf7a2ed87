#include "injector/inject/preset.hpp"

#include <array>
#include <span>
#include <utility>

#include "injector/inject/container.hpp"

namespace hush::inject {
namespace {

// What is commonly run beside Patroni, from the same image or with the same variables.
constexpr auto kCompanions = std::to_array<std::string_view>(
    {"backup", "cron", "crond", "exporter", "haproxy", "patronictl", "pg_dump", "pg_dumpall", "pgbackrest",
     "pgbouncer", "pooler", "psql", "sleep", "tail", "wal-g"});
constexpr auto kDatabaseNames = std::to_array<std::string_view>({"postgres", "postgresql", "spilo"});
constexpr std::int64_t kRestPort = 8008;

bool is_among(std::span<const std::string_view> words, std::string_view word) {
  return std::ranges::find(words, word) != words.end();
}

std::string_view file_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

// Also matches a name that ends in such a word, such as postgres_exporter or nightly-backup.sh.
bool is_companion(std::string_view name) {
  name = name.substr(0, name.rfind('.'));
  return is_among(kCompanions, name) || is_among(kCompanions, name.substr(name.find_last_of("-_") + 1));
}

std::string_view first_word(JsonView container) {
  const auto words = container[container["command"].items().empty() ? "args" : "command"].items();
  return words.empty() ? "" : file_name(JsonView(words.front()).text());
}

// The programs that its command starts, through wrappers such as `tini --` and in the lines of a script.
std::vector<std::string_view> programs_of(JsonView container) {
  constexpr auto kWrappers =
      std::to_array<std::string_view>({"", "$@", "bash", "do", "done", "dumb-init", "else", "env", "exec",
                                       "fi", "python", "python3", "sh", "then", "tini", "true", "while"});
  constexpr auto kUserWrappers = std::to_array<std::string_view>({"gosu", "su-exec"});
  std::vector<std::string_view> programs;
  bool expects_program = !first_word(container).starts_with('-');
  bool expects_user = false;
  for (const std::string_view list : {"command", "args"}) {
    for (const JsonView argument : container[list].items()) {
      for (std::string_view rest = argument.text(); !rest.empty();) {
        const std::string_view word = rest.substr(0, rest.find_first_of(" \t\"'\n;&|"));
        const bool ends_statement = rest.substr(word.size(), 1).find_first_of("\n;&|") == 0;
        rest.remove_prefix(std::min(rest.size(), word.size() + 1));
        const bool is_option = word.starts_with('-') || word.find('=') != std::string_view::npos;
        if (expects_program && !is_option && !is_among(kWrappers, file_name(word)) &&
            !std::exchange(expects_user, false)) {
          expects_user = is_among(kUserWrappers, file_name(word));
          expects_program = expects_user;
          if (!expects_user) programs.push_back(file_name(word));
        }
        // An entry point commonly ends by running what follows `--`.
        expects_program = expects_program || ends_statement || word == "--" || word == "exec";
      }
    }
  }
  return programs;
}

bool starts_patroni(JsonView container) {
  return is_among(programs_of(container), "patroni");
}

bool runs_only_companions(JsonView container) {
  const auto programs = programs_of(container);
  return !programs.empty() && std::ranges::all_of(programs, is_companion);
}

bool serves(JsonView container, std::int64_t port) {
  const auto is_probed = [&](std::string_view probe) {
    return container[probe]["httpGet"]["port"].integer() == port;
  };
  return is_probed("readinessProbe") || is_probed("livenessProbe") ||
         std::ranges::any_of(container["ports"].items(),
                             [&](JsonView each) { return each["containerPort"].integer() == port; });
}

// The signs that a container runs Patroni, the surest first. Variables are none: charts share them.
using Signs = std::array<bool, 5>;

Signs signs_of(JsonView container) {
  const std::string_view name = container["name"].text();
  return {starts_patroni(container), name == "patroni", serves(container, kRestPort),
          is_among(kDatabaseNames, name), serves(container, kPostgresPort)};
}

bool labels_match(const Match& match, JsonView pod) {
  return std::ranges::all_of(match.labels, [&](const auto& label) {
    const JsonView value = pod.label(label.first);
    return value.exists() && (label.second == "*" || value.text() == label.second);
  });
}

bool container_matches(const Match& match, JsonView container) {
  const std::string_view image = file_name(container["image"].text());
  return image.substr(0, image.find_first_of(":@")).find(match.image) != std::string_view::npos &&
         (!match.env_from || !container["envFrom"].items().empty()) &&
         std::ranges::all_of(match.ports, [&](std::uint16_t port) { return serves(container, port); }) &&
         (match.container.empty() || container["name"].text() == match.container) &&
         (match.program.empty() || first_word(container) == match.program ||
          is_among(programs_of(container), match.program)) &&
         std::ranges::all_of(match.variables,
                             [&](const auto& name) { return has_variable(container, name); });
}

// Whether a container shows that it does something else. A match by its name takes both signs to overturn.
bool has_other_work(JsonView pod, JsonView container, bool matched_by_name) {
  if (starts_patroni(container) || serves(container, kRestPort)) return false;
  const std::string_view policy = pod["spec"]["restartPolicy"].text();
  const bool ends = policy == "Never" || policy == "OnFailure";
  return matched_by_name ? ends && runs_only_companions(container) : ends || runs_only_companions(container);
}

}  // namespace

std::vector<JsonView> find_patroni(const Preset& preset, JsonView pod, std::string_view named) {
  std::vector<JsonView> best;
  Signs best_signs{};
  bool all_companions = true;
  for (const JsonView container : pod["spec"]["containers"].items()) {
    const std::string_view name = container["name"].text();
    if (!named.empty() && name != named) continue;
    bool matched = false;
    bool certain = !named.empty();
    for (const Match& match : preset.match) {
      if (!labels_match(match, pod) || !container_matches(match, container)) continue;
      matched = true;
      certain = certain || !match.container.empty() || !match.program.empty();
    }
    if (!matched || (named.empty() && has_other_work(pod, container, certain))) continue;
    all_companions = all_companions && !certain && is_companion(name) && !starts_patroni(container) &&
                     !serves(container, kRestPort);
    const Signs signs = signs_of(container);
    if (signs > best_signs) best.clear();
    if (signs >= best_signs) best.push_back(container);
    best_signs = std::max(best_signs, signs);
  }
  if (all_companions) best.clear();
  return best;
}

}  // namespace hush::inject
