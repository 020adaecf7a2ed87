#include "kube/informer.hpp"

namespace hush::kube {

Task<> Informer::list() {
  watch_.reset();
  // A server that lets every watch expire at once must not be asked in a tight loop.
  const auto pause = std::chrono::ceil<Duration>(listed_at_ + 1s - Clock::now());
  if (pause > 0s) co_await net::sleep(pause);
  if (stopped_) co_return;
  listed_at_ = Clock::now();
  handlers_.begin_list();
  const std::function<void(std::string_view)> each = [this](std::string_view item) {
    if (!stopped_) handlers_.update(parse_object(item));
  };
  std::string version = co_await kube::list(client_, collection_, each);
  if (stopped_) co_return;
  handlers_.end_list();
  list_due_ = false;
  watch_.emplace(client_, collection_, std::move(version));
}

Task<> Informer::step() {
  if (list_due_) co_return co_await list();
  const auto event = co_await watch_->next();
  if (stopped_) co_return;
  if (!event) {
    list_due_ = true;
    co_return;
  }
  boost::json::value object = parse_object(event->object);
  if (event->type == Event::Type::deleted) {
    handlers_.remove(JsonView(object).qualified_name());
  } else {
    handlers_.update(std::move(object));
  }
}

void Informer::relist() {
  list_due_ = true;
  if (watch_) watch_->stop();
}

void Informer::stop() {
  stopped_ = true;
  relist();
}

boost::json::value parse_object(std::string_view text) {
  boost::json::value object = parse_json(text);
  if (!object.is_object()) throw net::bad_message(502, "it is not a JSON object");
  if (JsonView(object).name().empty()) throw net::bad_message(502, "an object has no name");
  return object;
}

}  // namespace hush::kube
