#pragma once

#include <functional>
#include <optional>
#include <string>

#include "kube/client.hpp"

namespace hush::kube {

struct Collection {
  std::string path;
  std::string label_selector;
  std::string field_selector;
};

// Calls `each` with the JSON of every object, page by page, and returns the list's resourceVersion.
// The items of built-in types have no `kind` or `apiVersion`. A page size of 0 asks for everything at once.
Task<std::string> list(Client& client, const Collection& collection,
                       const std::function<void(std::string_view)>& each, unsigned page_size = 250);

struct Event {
  enum class Type { added, modified, deleted };
  Type type;
  std::string object;  // JSON
};

// The changes to a collection after a resourceVersion. It reconnects when the server ends the watch.
class Watch {
 public:
  Watch(Client& client, Collection collection, std::string version);

  // Returns nothing if the version has expired, or after stop(): list again. It throws if the connection
  // breaks; calling it again then resumes where it was.
  Task<std::optional<Event>> next();

  void stop();

 private:
  Client& client_;
  Collection collection_;
  std::string version_;
  std::optional<net::Reply> reply_;
  std::string pending_;
  Instant opened_;
  bool stopped_ = false;
};

}  // namespace hush::kube
