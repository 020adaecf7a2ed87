#pragma once

#include <string>

#include "injector/webhook/cache.hpp"

namespace hush::webhook {

// Keeps a RoleBinding in each namespace that has opted in, and in no other, so that its agents may publish
// their status. The bindings are owned by the role, and go when the chart is uninstalled.
class Grants {
 public:
  struct Options {
    // The ClusterRole. Each binding has its name.
    std::string role;
    // Namespaces that get the binding without a label, separated by commas.
    std::string namespaces;
  };

  Grants(kube::Client& api, Options options);

  // Creates and removes the bindings as namespaces change. Never returns.
  Task<> keep();

 private:
  void note_change();
  [[nodiscard]] bool deserves(JsonView name_space) const;
  Task<std::string> reconcile();
  Task<> grant(const std::string& name_space);
  Task<> revoke(const std::string& name_space);

  kube::Client& api_;
  Options options_;
  Cache namespaces_;
  Cache bindings_;
  net::Signal signal_;
  bool changed_ = false;
};

}  // namespace hush::webhook
