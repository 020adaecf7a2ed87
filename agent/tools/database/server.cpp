#include "tools/database/server.hpp"

#include <algorithm>
#include <array>
#include <random>

#include <fmt/core.h>

#include "base/base64.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "tools/database/script.hpp"

namespace hush::database {
namespace {

constexpr std::size_t kMostOutput = std::size_t{4} << 20;

Answer read_answer(JsonView row, std::vector<Client>& clients) {
  const JsonView settings = row["settings"];
  Answer answer{.in_recovery = row["standby"].is_true(),
                .replay_paused = row["paused"].is_true(),
                .delays_replay = parse_integer<int>(settings["recovery_min_apply_delay"].text()) > 0,
                .limits_slot_wal = parse_integer<int>(settings["max_slot_wal_keep_size"].text()) >= 0,
                .syncs_slots = settings["sync_replication_slots"].text() == "on",
                .synchronous_standby_names = settings["synchronous_standby_names"].str()};
  answer.wal_segment_size = std::max<std::int64_t>(row["segment"].integer().value_or(0), 1);
  for (const JsonView name : row["pending"].items()) answer.pending_restart.push_back(name.str());
  for (const JsonView slot : row["slots"].items()) {
    answer.slots.push_back({.name = slot["slot_name"].str(),
                            .database = slot["database"].str(),
                            .plugin = slot["plugin"].str(),
                            .active = slot["active"].is_true(),
                            .temporary = slot["temporary"].is_true(),
                            .invalid = slot["wal_status"].text() == "lost" || slot["conflicting"].is_true() ||
                                       slot["invalidation_reason"].exists(),
                            .failover = slot["failover"].is_true(),
                            .synced = slot["synced"].is_true(),
                            .position = slot["position"].integer(),
                            .catalog_xmin = slot["catalog_xmin"].integer()});
  }
  for (const JsonView list : {row["clients"], row["backups"]}) {
    for (const JsonView client : list.items()) {
      clients.push_back({client["pid"].integer().value_or(0), client["usename"].str(),
                         client["client_addr"].str(), client["application_name"].str(), client["state"].str(),
                         client["sync_state"].str(), client["plugin"].exists()});
    }
  }
  return answer;
}

// "PID postgres: CLUSTER: walsender USER [DATABASE] ADDRESS(PORT) ACTIVITY"
Client read_sender(std::string_view line) {
  const std::vector<std::string_view> words = split(line, ' ');
  Client client{.pid = parse_integer<std::int64_t>(words.front()).value_or(0)};
  for (std::size_t i = 1; i < words.size() && client.address.empty(); ++i) {
    if (words[i - 1] == "walsender") client.user = words[i];
    if (words[i].ends_with(')')) client.address = words[i].substr(0, words[i].find('('));
  }
  return client;
}

// Takes one WebSocket frame (RFC 6455) off the front, and returns its first byte and its payload. A server
// masks none, and we send none.
std::optional<std::pair<unsigned, std::string>> take_frame(std::string& input) {
  const auto byte = [&](std::size_t index) { return static_cast<unsigned char>(input[index]); };
  if (input.size() < 2) return std::nullopt;
  std::size_t size = byte(1) & 0x7FU;
  const std::size_t head = size < 126 ? 2 : (size == 126 ? 4 : 10);
  if (input.size() < head) return std::nullopt;
  for (std::size_t i = 2; i < head; ++i) size = (i == 2 ? 0 : size << 8U) | byte(i);
  if (input.size() - head < size) return std::nullopt;
  std::pair<unsigned, std::string> frame{byte(0), input.substr(head, size)};
  input.erase(0, head + size);
  return frame;
}

// What came on Kubernetes' channels: 1 is the output, 2 the errors, and 3 the exit status.
Task<std::array<std::string, 4>> exec(kube::Client client, std::string target) {
  constexpr unsigned kFinal = 0x80;
  constexpr unsigned kControl = 0x08;
  std::random_device random;
  const net::Headers upgrade = {
      {"Connection", "Upgrade"},
      {"Upgrade", "websocket"},
      {"Sec-WebSocket-Version", "13"},
      {"Sec-WebSocket-Key", encode_base64(fmt::format("{:08x}{:08x}", random(), random()))},
      {"Sec-WebSocket-Protocol", "v5.channel.k8s.io, v4.channel.k8s.io"}};
  net::Reply reply = co_await client.open({.target = std::move(target), .headers = upgrade});
  if (reply.head.status != 101) throw Failure("the connection was not upgraded to a WebSocket");

  std::array<std::string, 4> channels;
  std::string message;
  for (std::string input = reply.reader.take_surplus();;) {
    while (const auto frame = take_frame(input)) {
      if (frame->first == (kFinal | kControl)) co_return channels;
      if ((frame->first & kControl) != 0) continue;
      message += frame->second;
      if ((frame->first & kFinal) == 0 || message.empty()) continue;
      const auto channel = static_cast<unsigned char>(message.front());
      if (channel < channels.size()) channels.at(channel).append(message, 1);
      message.clear();
    }
    if (std::max({input.size(), message.size(), channels[1].size(), channels[2].size()}) > kMostOutput)
      throw Failure("its answer is too long");
    if (!co_await reply.stream.read_into(input)) co_return channels;
  }
}

}  // namespace

const Slot* Answer::slot(std::string_view name) const {
  const auto found = std::ranges::find(slots, name, &Slot::name);
  return found == slots.end() ? nullptr : &*found;
}

Server read_server(std::string_view output, std::string_view errors) {
  Server server;
  for (const std::string_view line : split(output, '\n')) {
    const std::string_view key = line.substr(0, line.find(' '));
    const std::string_view value = trim(line.substr(key.size()));
    if (key == "data") server.data_directories.emplace_back(value);
    if (key == "directory") server.other_directories.emplace_back(value);
    if (key == "sender") server.clients.push_back(read_sender(value));
    if (const auto row = parse_json(key == "answer" ? value : ""); row.is_object())
      server.answer = read_answer(row, server.clients);
    if (key != "state") continue;
    server.state = Server::State::starting;
    if (value == "absent") server.state = Server::State::absent;
    if (value == "ready") server.state = Server::State::ready;
    if (value == "stopping") server.state = Server::State::stopping;
  }
  errors = trim(errors);
  if (errors.empty())
    errors = server.state == Server::State::unknown ? "its server was not found" : "it takes no connections";
  server.why_no_answer = printable(errors.substr(0, std::min<std::size_t>(errors.find('\n'), 300)));
  return server;
}

Task<Server> inspect(cluster::Session& session, std::string name_space, std::string pod,
                     std::string container) {
  std::string target = kube::path("v1", name_space, "pods", pod) +
                       "/exec?stdout=true&stderr=true&container=" + net::percent_encode(container);
  for (const std::string_view word : std::to_array<std::string_view>({"sh", "-c", kScript, "sh", kQuery}))
    target += "&command=" + net::percent_encode(word);
  try {
    const auto channels = co_await exec(session.impatient_client(kDeadline), std::move(target));
    const auto status = parse_json(channels[3]);
    const bool ran = !channels[1].empty() || !channels[2].empty();
    co_return read_server(channels[1], ran ? channels[2] : JsonView(status)["message"].text());
  } catch (const Failure& failure) {
    if (failure.kind == Failure::Kind::advice) throw;
    co_return Server{.why_no_answer = failure.refused(403) ? "you may not use pods/exec" : failure.what()};
  }
}

}  // namespace hush::database
