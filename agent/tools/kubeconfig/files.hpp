#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "tools/kubeconfig/access.hpp"

namespace hush::kubeconfig {

struct Entry {
  boost::json::value fields;
  std::filesystem::path folder;  // of its file, from which its relative paths start
};

// Several kubeconfig files as one. The first to define a name, or the current context, wins.
struct Merged {
  std::vector<std::string> files;
  std::string current_context;
  std::map<std::string, Entry> contexts;
  std::map<std::string, Entry> clusters;
  std::map<std::string, Entry> users;
};

// A file that does not exist is passed over, unless --kubeconfig names it.
Result<Merged> read_files(const Choice& choice, const Environment& environment);

}  // namespace hush::kubeconfig
