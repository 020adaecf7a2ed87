#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "kube/informer.hpp"

namespace hush::webhook {

// A copy of a collection, kept up to date by a watch. While the API server fails, it stays as it was.
class Cache {
 public:
  // By "namespace/name".
  using Objects = std::map<std::string, boost::json::value>;

  Cache(kube::Client& api, kube::Collection collection, std::function<void()> on_change = [] {});

  // Never ends.
  Task<> follow();

  [[nodiscard]] bool has_listed() const { return has_listed_; }
  [[nodiscard]] const Objects& objects() const { return store_.items(); }
  [[nodiscard]] std::vector<boost::json::value> in_namespace(std::string_view name_space) const;

 private:
  kube::Store<boost::json::value> store_;
  kube::Informer informer_;
  std::function<void()> on_change_;
  bool has_listed_ = false;
};

}  // namespace hush::webhook
