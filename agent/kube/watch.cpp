#include "kube/watch.hpp"

#include <simdjson.h>

#include "base/text.hpp"

namespace hush::kube {
namespace {

namespace ondemand = simdjson::ondemand;

constexpr unsigned kGone = 410;
constexpr std::size_t kLargestEvent = std::size_t{16} << 20;

// The server is asked to end each watch after this long, so a longer silence means a dead watch,
// even where bookmarks are not sent and TCP keepalive is answered by a proxy.
constexpr auto kWatchLength = 20min;
constexpr auto kWatchGrace = 30s;

std::string target_for(const Collection& collection, const net::Headers& parameters) {
  auto target = collection.path;
  char separator = '?';
  const auto add = [&](std::string_view name, std::string_view value) {
    if (value.empty()) return;
    target.append(1, std::exchange(separator, '&'))
        .append(name)
        .append("=")
        .append(net::percent_encode(value));
  };
  add("labelSelector", collection.label_selector);
  add("fieldSelector", collection.field_selector);
  for (const auto& [name, value] : parameters) add(name, value);
  return target;
}

std::string text_at(ondemand::document& document, std::string_view pointer) {
  std::string_view text;
  return document.at_pointer(pointer).get(text) == simdjson::SUCCESS ? std::string(text) : std::string();
}

struct Page {
  std::string version;
  std::string next;
};

Page read_page(std::string body, const std::function<void(std::string_view)>& each) try {
  body.reserve(body.size() + simdjson::SIMDJSON_PADDING);
  ondemand::parser parser;
  ondemand::document document = parser.iterate(body);
  Page page{text_at(document, "/metadata/resourceVersion"), text_at(document, "/metadata/continue")};
  ondemand::value items = document.at_pointer("/items");
  if (items.is_null()) return page;
  for (ondemand::object item : items) each(trim(item.raw_json().value()));
  return page;
} catch (const simdjson::simdjson_error& error) {
  throw Failure(std::string("the API server's list cannot be read: ") + error.what());
}

struct Line {
  std::string type;
  std::string version;
  std::string object;
  std::uint64_t code = 0;
};

Line read_line(std::string text) try {
  text.reserve(text.size() + simdjson::SIMDJSON_PADDING);
  ondemand::parser parser;
  ondemand::document document = parser.iterate(text);
  Line line{text_at(document, "/type"), text_at(document, "/object/metadata/resourceVersion")};
  if (line.type == "ERROR") line.code = document.at_pointer("/object/code").get_uint64();
  document.rewind();
  ondemand::object object = document["object"];
  line.object = trim(object.raw_json().value());
  return line;
} catch (const simdjson::simdjson_error& error) {
  throw Failure(std::string("a watch event cannot be read: ") + error.what());
}

}  // namespace

Task<std::string> list(Client& client, const Collection& collection,
                       const std::function<void(std::string_view)>& each, unsigned page_size) {
  Page page;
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

Task<std::optional<std::string>> Watch::next_line() {
  for (std::size_t searched = 0; !stopped_;) {
    if (!reply_) {
      // A server that ends every watch at once must not be asked in a tight loop.
      const auto pause = std::chrono::ceil<Duration>(opened_ + 1s - Clock::now());
      if (pause > 0s) co_await net::sleep(pause);
      opened_ = Clock::now();
      net::Request request;
      request.target = target_for(collection_, {{"watch", "true"},
                                                {"allowWatchBookmarks", "true"},
                                                {"timeoutSeconds", std::to_string(kWatchLength / 1s)},
                                                {"resourceVersion", version_}});
      reply_ = co_await client_.open(std::move(request));
      reply_->stream.expire_after(kWatchLength + kWatchGrace);
      pending_.clear();
      searched = 0;
      continue;
    }
    pending_ += reply_->reader.take().body;
    if (const auto end = pending_.find('\n', searched); end != std::string::npos) {
      auto line = pending_.substr(0, end);
      pending_.erase(0, end + 1);
      if (pending_.empty()) pending_.shrink_to_fit();
      co_return line;
    }
    searched = pending_.size();
    if (searched > kLargestEvent) throw Failure("a watch event is too large");
    if (reply_->reader.done()) {
      reply_.reset();
    } else {
      co_await reply_->reader.read_more();
    }
  }
  co_return std::nullopt;
}

Task<std::optional<Event>> Watch::next() {
  try {
    for (;;) {
      auto text = co_await next_line();
      if (!text) break;
      auto line = read_line(std::move(*text));
      if (line.type == "ERROR") throw refusal(static_cast<unsigned>(line.code), line.object);
      if (!line.version.empty()) version_ = line.version;
      if (line.type == "ADDED") co_return Event{Event::Type::added, std::move(line.object)};
      if (line.type == "MODIFIED") co_return Event{Event::Type::modified, std::move(line.object)};
      if (line.type == "DELETED") co_return Event{Event::Type::deleted, std::move(line.object)};
    }
  } catch (const Failure& failure) {
    reply_.reset();
    if (!failure.refused(kGone) && !stopped_) throw;
  }
  co_return std::nullopt;
}

}  // namespace hush::kube
