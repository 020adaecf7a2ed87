#include "tools/kubeconfig/files.hpp"

#include "base/documents/documents.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace hush::kubeconfig {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> files_to_read(const Choice& choice, const Environment& environment) {
  if (!choice.kubeconfig.empty()) return {choice.kubeconfig};
  std::vector<fs::path> files;
  const std::string listed = variable(environment, "KUBECONFIG");
  const std::string home = variable(environment, "HOME");
  if (!listed.empty()) {
    for (const std::string_view file : split(listed, ':')) files.emplace_back(file);
  } else if (!home.empty()) {
    files.push_back(fs::path(home) / ".kube/config");
  }
  std::erase_if(files, [](const fs::path& file) {
    std::error_code error;
    return !fs::exists(file, error) && !error;
  });
  return files;
}

Result<std::vector<boost::json::value>> parse(std::string_view text) try {
  return read_documents(text);
} catch (const Failure& error) {
  return Error{error.what()};
}

void merge(Merged& merged, JsonView config, const fs::path& folder) {
  if (merged.current_context.empty()) merged.current_context = config["current-context"].str();
  const auto add = [&](std::map<std::string, Entry>& entries, const std::string& kind) {
    for (const JsonView item : config[kind + "s"].items()) {
      entries.try_emplace(item["name"].str(), Entry{item[kind].copy(), folder});
    }
  };
  add(merged.contexts, "context");
  add(merged.clusters, "cluster");
  add(merged.users, "user");
}

}  // namespace

Result<Merged> read_files(const Choice& choice, const Environment& environment) {
  Merged merged;
  for (const fs::path& file : files_to_read(choice, environment)) {
    const auto text = os::read_file(file);
    if (!text) return Error{text.error().message + "; check --kubeconfig and KUBECONFIG"};
    const auto documents = parse(*text);
    if (!documents) return Error{file.string() + " is not a kubeconfig: " + documents.error().message};
    merged.files.push_back(file);
    if (documents->empty()) continue;
    const JsonView config = documents->front();
    if (!documents->front().is_object() || (config["kind"].exists() && config["kind"].text() != "Config")) {
      return Error{file.string() + " is not a kubeconfig; check --kubeconfig and KUBECONFIG"};
    }
    merge(merged, config, fs::absolute(file).parent_path());
  }
  return merged;
}

}  // namespace hush::kubeconfig
