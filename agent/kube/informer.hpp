#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/json.hpp"
#include "kube/watch.hpp"

namespace hush::kube {

// Lists a collection, watches it from there, and lists again when the watch expires. The owner calls step()
// in a loop, and decides how long to wait after a Failure.
class Informer {
 public:
  struct Handlers {
    // Around each list. A list that fails has no end.
    std::function<void()> begin_list;
    std::function<void()> end_list;
    std::function<void(boost::json::value)> update;
    std::function<void(const std::string& qualified_name)> remove;
  };

  Informer(Client& client, Collection collection, Handlers handlers)
      : client_(client), collection_(std::move(collection)), handlers_(std::move(handlers)) {}

  // Makes a list if one is due, or else waits for one event. After a Failure, the next call resumes the watch
  // where it broke.
  Task<> step();
  // Ends the watch, so that the next step lists.
  void relist();
  // No handler is called after this.
  void stop();

  [[nodiscard]] bool list_due() const { return list_due_; }
  [[nodiscard]] const Collection& collection() const { return collection_; }

 private:
  Task<> list();

  Client& client_;
  Collection collection_;
  Handlers handlers_;
  std::optional<Watch> watch_;
  Instant listed_at_;
  bool list_due_ = true;
  bool stopped_ = false;
};

// The objects that an informer delivers, each cut down to a T, by "namespace/name". A list takes effect only
// once it is whole.
template <class T>
class Store {
 public:
  // Gives nothing for an object that is to be left out.
  using Reader = std::optional<T> (*)(JsonView);

  explicit Store(Reader read) : read_(read) {}
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;

  // They refer to this store.
  Informer::Handlers handlers() {
    return {.begin_list = [this] { incoming_.emplace(); },
            .end_list = [this] { items_ = *std::exchange(incoming_, std::nullopt); },
            .update = [this](const boost::json::value& object) { put(object); },
            .remove = [this](const std::string& name) { items_.erase(name); }};
  }

  [[nodiscard]] const std::map<std::string, T>& items() const { return items_; }

 private:
  void put(JsonView object) {
    auto& current = incoming_ ? *incoming_ : items_;
    const std::string name = object.qualified_name();
    current.erase(name);
    if (auto item = read_(object)) current.emplace(name, std::move(*item));
  }

  Reader read_;
  std::map<std::string, T> items_;
  std::optional<std::map<std::string, T>> incoming_;
};

// One of the API server's objects. Throws Failure if the text is not one.
boost::json::value parse_object(std::string_view text);

}  // namespace hush::kube
