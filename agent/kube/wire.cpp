#include "kube/wire.hpp"

#include <utility>

#include <simdjson.h>

#include "base/text.hpp"
#include "kube/compression.hpp"

namespace hush::kube {
namespace {

namespace ondemand = simdjson::ondemand;

constexpr std::size_t kLargestEvent = std::size_t{16} << 20;
// A longer silence than the watch's length means a dead watch, even where bookmarks are not sent and TCP
// keepalive is answered by a proxy.
constexpr auto kWatchGrace = 30s;

// Any error but a missing field leaves the document unusable, so it must end the reading.
template <class T>
T value_at(ondemand::document& document, std::string_view pointer) {
  T value{};
  const auto error = document.at_pointer(pointer).get(value);
  if (error != simdjson::SUCCESS && error != simdjson::NO_SUCH_FIELD) throw simdjson::simdjson_error(error);
  return value;
}

std::string text_at(ondemand::document& document, std::string_view pointer) {
  return std::string(value_at<std::string_view>(document, pointer));
}

}  // namespace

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

ListPage read_page(std::string body, const std::function<void(std::string_view)>& each) try {
  body.reserve(body.size() + simdjson::SIMDJSON_PADDING);
  ondemand::parser parser;
  ondemand::document document = parser.iterate(body);
  ListPage page;
  page.version = text_at(document, "/metadata/resourceVersion");
  page.next = text_at(document, "/metadata/continue");
  ondemand::value items = document.at_pointer("/items");
  if (items.is_null()) return page;
  for (ondemand::object item : items) each(trim(item.raw_json().value()));
  return page;
} catch (const simdjson::simdjson_error& error) {
  throw net::bad_message(400, std::string("the API server's list cannot be read: ") + error.what());
}

WatchLine read_line(std::string text) try {
  text.reserve(text.size() + simdjson::SIMDJSON_PADDING);
  ondemand::parser parser;
  ondemand::document document = parser.iterate(text);
  WatchLine line;
  line.type = text_at(document, "/type");
  line.version = text_at(document, "/object/metadata/resourceVersion");
  const auto code = line.type == "ERROR" ? value_at<std::uint64_t>(document, "/object/code") : 0;
  document.rewind();
  ondemand::object object = document["object"];
  line.object = trim(object.raw_json().value());
  if (line.type == "ERROR") throw refusal(static_cast<unsigned>(code), line.object);
  return line;
} catch (const simdjson::simdjson_error& error) {
  throw net::bad_message(400, std::string("a watch event cannot be read: ") + error.what());
}

Task<net::Reply> open_watch(Client& client, const Collection& collection, const std::string& version,
                            Duration length) {
  net::Request request;
  request.target = target_for(collection, {{"watch", "true"},
                                           {"allowWatchBookmarks", "true"},
                                           {"timeoutSeconds", std::to_string(length / 1s)},
                                           {"resourceVersion", version}});
  auto reply = co_await client.open(std::move(request));
  require_uncompressed(reply.head.headers);
  reply.stream.expire_after(length + kWatchGrace);
  co_return reply;
}

Task<std::optional<WatchLine>> next_line(net::Reply& watch, std::string& pending) {
  for (std::size_t searched = 0;;) {
    pending += watch.reader.take().body;
    if (const auto end = pending.find('\n', searched); end != std::string::npos) {
      auto text = pending.substr(0, end);
      pending.erase(0, end + 1);
      if (pending.empty()) pending.shrink_to_fit();
      co_return read_line(std::move(text));
    }
    searched = pending.size();
    if (searched > kLargestEvent) throw net::bad_message(413, "a watch event is over 16 MiB");
    if (watch.reader.done()) co_return std::nullopt;
    co_await watch.reader.read_more();
  }
}

}  // namespace hush::kube
