#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "kube/watch.hpp"

// Lists and watches as they are on the wire. What cannot be read throws Failure.
namespace hush::kube {

// The collection's path and query. Empty parameters are left out.
std::string target_for(const Collection& collection, const net::Headers& parameters = {});

struct ListPage {
  std::string version;
  std::string next;  // the token of the next page, if there is one
};
ListPage read_page(std::string body, const std::function<void(std::string_view)>& each);

struct WatchLine {
  std::string type;  // ADDED, MODIFIED, DELETED or BOOKMARK
  std::string version;
  std::string object;  // JSON
};
// An ERROR event is thrown as the refusal that it carries.
WatchLine read_line(std::string text);

// A watch whose version is too old is refused with this status.
inline constexpr unsigned kExpired = 410;

// Asks for the changes after `version`. The server ends the watch after `length`.
Task<net::Reply> open_watch(Client& client, const Collection& collection, const std::string& version,
                            Duration length);
// Nothing once the server has ended the watch. `pending` keeps what has come of the next line.
Task<std::optional<WatchLine>> next_line(net::Reply& watch, std::string& pending);

}  // namespace hush::kube
