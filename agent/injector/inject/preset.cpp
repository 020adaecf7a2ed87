#include "injector/inject/preset.hpp"

#include <array>
#include <span>

#include "injector/inject/container.hpp"

namespace hush::inject {
namespace {

// What is commonly run beside Patroni, from the same image or with the same variables.
constexpr auto kCompanions = std::to_array<std::string_view>(
    {"backup", "cron", "crond", "exporter", "haproxy", "patronictl", "pg_dump", "pg_dumpall", "pgbackrest",
     "pgbouncer", "pooler", "psql", "sleep", "tail", "wal-g"});
constexpr auto kDatabaseNames = std::to_array<std::string_view>({"postgres", "postgresql", "spilo"});
constexpr std::int64_t kRestPort = 8008;
constexpr std::int64_t kPostgresPort = 5432;

bool is_among(std::span<const std::string_view> words, std::string_view word) {
  return std::ranges::find(words, word) != words.end();
}

std::string_view file_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

// Also postgres_exporter and nightly-backup.sh.
bool is_companion(std::string_view name) {
  name = name.substr(0, name.rfind('.'));
  return is_among(kCompanions, name) || is_among(kCompanions, name.substr(name.find_last_of("-_") + 1));
}

std::string_view program_of(JsonView container) {
  const auto words = container[container["command"].items().empty() ? "args" : "command"].items();
  return words.empty() ? "" : file_name(JsonView(words.front()).text());
}

// Through a wrapper such as `tini -- patroni`, or at the end of a script.
bool starts_patroni(JsonView container) {
  bool may_be_program = true;
  for (const std::string_view list : {"command", "args"}) {
    for (const JsonView argument : container[list].items()) {
      for (std::string_view rest = argument.text(); !rest.empty();) {
        const std::string_view word = rest.substr(0, rest.find_first_of(" \t\n;"));
        rest.remove_prefix(std::min(rest.size(), word.size() + 1));
        if (word.empty()) continue;
        if (may_be_program && file_name(word) == "patroni") return true;
        constexpr auto kBeforeProgram = std::to_array<std::string_view>(
            {"exec", "--", "-c", "-ec", "-m", "&&", "python3", "tini", "dumb-init"});
        may_be_program = is_among(kBeforeProgram, file_name(word));
      }
    }
  }
  return false;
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
  return (match.container.empty() || container["name"].text() == match.container) &&
         (match.program.empty() || program_of(container) == match.program) &&
         std::ranges::all_of(match.variables,
                             [&](const auto& name) { return has_variable(container, name); });
}

// Whether a container that has no more than Patroni's variables shows that it does something else.
bool merely_shares_variables(JsonView pod, JsonView container) {
  if (starts_patroni(container) || serves(container, kRestPort)) return false;
  const std::string_view policy = pod["spec"]["restartPolicy"].text();
  return policy == "Never" || policy == "OnFailure" || is_companion(program_of(container));
}

}  // namespace

std::vector<JsonView> find_patroni(const Preset& preset, JsonView pod, std::string_view named) {
  std::vector<JsonView> best;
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
    if (!matched || (!certain && merely_shares_variables(pod, container))) continue;
    all_companions = all_companions && !certain && is_companion(name) && !starts_patroni(container) &&
                     !serves(container, kRestPort);
    if (!best.empty() && signs_of(container) > signs_of(best.front())) best.clear();
    if (best.empty() || signs_of(container) == signs_of(best.front())) best.push_back(container);
  }
  if (all_companions) best.clear();
  return best;
}

}  // namespace hush::inject
