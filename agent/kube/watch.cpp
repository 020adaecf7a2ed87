#include "kube/watch.hpp"

#include "kube/wire.hpp"

namespace hush::kube {
namespace {

constexpr auto kWatchLength = 20min;

}  // namespace

Task<std::string> list(Client& client, const Collection& collection,
                       const std::function<void(std::string_view)>& each, unsigned page_size) {
  ListPage page;
  do {
    const auto target = target_for(
        collection, {{"limit", page_size == 0 ? "" : std::to_string(page_size)}, {"continue", page.next}});
    auto body = co_await client.get(target);
    page = read_page(std::move(body), each);
  } while (!page.next.empty());
  co_return page.version;
}

Watch::Watch(Client& client, Collection collection, std::string version)
    : client_(client), collection_(std::move(collection)), version_(std::move(version)) {}

void Watch::stop() {
  stopped_ = true;
  if (reply_) reply_->stream.close();
}

Task<std::optional<Event>> Watch::next() {
  try {
    while (!stopped_) {
      if (!reply_) {
        // A server that ends every watch at once must not be asked in a tight loop.
        const auto pause = std::chrono::ceil<Duration>(opened_ + 1s - Clock::now());
        if (pause > 0s) co_await net::sleep(pause);
        opened_ = Clock::now();
        reply_ = co_await open_watch(client_, collection_, version_, kWatchLength);
        pending_.clear();
        continue;
      }
      auto line = co_await next_line(*reply_, pending_);
      if (!line) {
        reply_.reset();
        continue;
      }
      if (!line->version.empty()) version_ = line->version;
      if (line->type == "ADDED") co_return Event{Event::Type::added, std::move(line->object)};
      if (line->type == "MODIFIED") co_return Event{Event::Type::modified, std::move(line->object)};
      if (line->type == "DELETED") co_return Event{Event::Type::deleted, std::move(line->object)};
    }
  } catch (const Failure& failure) {
    reply_.reset();
    if (!failure.refused(kExpired) && !stopped_) throw;
  }
  co_return std::nullopt;
}

}  // namespace hush::kube
