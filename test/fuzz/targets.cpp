#include "targets.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

#include <boost/asio/this_coro.hpp>
#include <boost/json/parse.hpp>
#include <sys/socket.h>

#include "base/documents/documents.hpp"
#include "base/text.hpp"
#include "injector/webhook/review.hpp"
#include "kube/wire.hpp"
#include "model/absorb.hpp"
#include "model/status.hpp"
#include "peer.pb.h"
#include "settings/settings.hpp"
#include "sidecar/gate/route.hpp"
#include "sidecar/gate/upstream.hpp"
#include "sidecar/machines/advert.hpp"
#include "sidecar/peers/frames.hpp"
#include "sidecar/probe/patroni.hpp"
#include "tools/churn/diff.hpp"
#include "tools/kubeconfig/proxy.hpp"
#include "tools/snapshot/report.hpp"

namespace hush::fuzz {
namespace {

void rule(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

bool has_control_character(std::string_view text) {
  return std::ranges::any_of(text, [](unsigned char c) { return c < ' ' || c == 0x7F; });
}

void patroni_status(std::string_view input) {
  const model::PodWrite write{true, true, {.status = std::string(input)}};
  const auto reason = model::why_no_candidate(write, {.status = std::string(input)}, input);
  rule(model::parse_status(input) ? !reason : reason == model::PassReason::unreadable,
       "a status is its own candidate, or unreadable");
}

void patch(std::string_view input) {
  if (model::parse_patch(input, "ns", "db-0").does_more) return;
  const auto json = read_json(input);
  const auto& metadata = json.at("metadata").as_object();
  rule(!metadata.contains("resourceVersion") && !metadata.contains("uid"), "a precondition is noticed");
}

void pod(std::string_view input) {
  const auto parsed = model::parse_pod(input);
  if (!parsed) return;
  machines::advert_of(*parsed);
  if (!parsed->status) return;
  const auto overlaid = model::parse_pod(parsed->json_with("\"}\\\n"));
  rule(overlaid && overlaid->status == "\"}\\\n", "the overlay replaces the status");
  rule(overlaid->labels == parsed->labels && overlaid->version == parsed->version,
       "the overlay changes nothing else");
}

void selector(std::string_view input) {
  const auto parsed = model::parse_selector(input);
  rule(!parsed || model::parse_selector(model::to_selector(*parsed)) == parsed, "a selector reads back");
}

void size(std::string_view input) {
  const auto parsed = parse_size(input);
  rule(parsed ? *parse_size(hush::to_string(*parsed)) == *parsed
              : !has_control_character(parsed.error().message),
       "a size reads back");
}

void duration(std::string_view input) {
  const auto parsed = parse_duration(input);
  rule(!parsed || *parse_duration(hush::to_string(*parsed)) == *parsed, "a duration reads back");
}

void text(std::string_view input) {
  const auto shown = printable(input);
  rule(!has_control_character(shown) && printable(shown) == shown, "printable text is printable");
}

void address(std::string_view input) {
  const auto listen = net::parse_listen_address(input);
  rule(!listen || listen->port != 0, "an address has a port");
  const auto url = net::parse_url(input);
  rule(!url || !has_control_character(url->address.host + url->path), "a URL cannot break a request");
}

void target(std::string_view input) {
  const auto chosen = gate::route({.method = "GET", .target = std::string(input), .keep_alive = true},
                                  {true, true}, "ns", "db-0");
  rule(!std::holds_alternative<gate::WriteOwnPod>(chosen), "a GET is no write");
}

Task<> read_messages(std::string input, std::string& wire) {
  std::array<int, 2> ends{};
  rule(::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends.data()) == 0,
       "a socket pair can be made");
  const auto executor = co_await boost::asio::this_coro::executor;
  net::MessageReader reader(net::Stream(executor, os::Descriptor(ends[0])),
                            net::MessageReader::Kind::requests, 500);
  {
    // Each packet is read by itself, so the input's length decides where it is cut.
    const os::Descriptor sender(ends[1]);
    const auto packet = input.size() / 20 + input.size() % 7 + 1;
    for (std::size_t at = 0; at < input.size(); at += packet)
      ::send(sender.get(), &input[at], std::min(packet, input.size() - at), 0);
  }
  try {
    for (;;) {
      co_await reader.read_head();
      for (wire += reader.take().wire; !reader.done(); wire += reader.take().wire)
        co_await reader.read_more();
    }
  } catch (const Failure&) {
    co_return;
  }
}

void http(std::string_view input) {
  std::string wire;
  net::run(read_messages(std::string(input), wire));
  rule(input.starts_with(wire), "what is passed on is what came");

  // Behind a request that is known to be good, so that passing nothing on cannot satisfy the rule.
  const std::string good = "PATCH /lock HTTP/1.1\r\nContent-Length: 2\r\n\r\n{}";
  wire.clear();
  net::run(read_messages(good + std::string(input), wire));
  rule(wire.starts_with(good) && input.starts_with(wire.substr(good.size())), "a whole request is passed on");
}

// As the mirror and the tools read them. Refusing is fine, and crashing is not.
void list(std::string_view input) {
  try {
    kube::read_page(std::string(input), [&](std::string_view item) {
      rule(item.starts_with('{') && input.find(item) != std::string_view::npos,
           "an item is an object of the list's");
    });
  } catch (const Failure& failure) {
    rule(!has_control_character(failure.what()), "a complaint is one line");
  }
}

void event(std::string_view input) {
  try {
    const auto line = kube::read_line(std::string(input));
    rule(line.object.starts_with('{') && input.find(line.object) != std::string_view::npos,
         "an event's object is the one that came");
  } catch (const Failure& failure) {
    rule(!has_control_character(failure.what()), "a complaint is one line");
  }
}

void frames(std::string_view input) {
  std::string buffer(input);
  std::string again;
  for (auto message = peers::take_frame(buffer); message && *message; message = peers::take_frame(buffer)) {
    const google::protobuf::LogSilencer quiet;
    peer::v1::Update().ParseFromString(**message);
    again += peers::to_frame(**message);
  }
  rule(again + buffer == input, "frames lose no byte");
}

void patroni(std::string_view input) {
  const auto state = probe::parse_patroni_state(input);
  rule(!state || !state->sample.state.empty(), "a member has a state");
  const auto config = probe::parse_patroni_config(input);
  rule(!config || (config->timing.loop_wait >= 1s && config->timing.patience() > 0s), "no period is zero");
  rule(!config || settings::resolve({}, config->hush, {}).settings.heartbeat >= 1s,
       "no heartbeat is too short");
}

void api_servers(std::string_view input) {
  for (const auto& server : gate::parse_api_servers(input))
    rule(net::is_ip(server.host) && server.port != 0, "a server can be dialled");
}

void documents(std::string_view input) {
  std::vector<boost::json::value> read;
  std::string yaml;
  try {
    read = read_documents(input);
    yaml = write_yaml(read);
  } catch (const Failure&) {
    return;
  }
  // As JSON text, because to Kubernetes 1e3 and 1000 are the same number.
  const auto again = read_documents(yaml);
  rule(write_json(again) == write_json(read), "documents read back");
}

void review(std::string_view input) {
  static const auto config = inject::parse_config("", {"192.0.2.1", 443});
  const auto outcome = webhook::review(input, config);
  if (!outcome || JsonView(read_json(input))["request"]["dryRun"].is_true()) return;
  rule(read_json(outcome->reply).at_pointer("/response/allowed") == true, "no pod is denied");
}

void no_proxy(std::string_view input) {
  const kubeconfig::Environment environment{{"HTTPS_PROXY", "http://proxy:3128"},
                                            {"NO_PROXY", std::string(input)}};
  for (const auto* host : {"api.example.com", "192.0.2.1", "2001:db8::1"}) {
    const auto proxy = kubeconfig::find_proxy({.address = {host, 6443}}, "", environment);
    rule(proxy && (!*proxy || (*proxy)->url.address.host == "proxy"), "NO_PROXY can only turn the proxy off");
  }
}

// As the tools read objects from the API server.
void lease(std::string_view input) {
  boost::json::error_code malformed;
  const auto object = boost::json::parse(input, malformed);
  if (malformed || !object.is_object()) return;
  const auto report = snapshot::parse_report(object);
  rule(!report || report->readable || !report->hushed, "an unreadable report claims nothing");
  rule(churn::diff(object, object).empty(), "nothing has changed in an object that is the same");
  for (const auto& change : churn::diff(boost::json::object(), object)) churn::to_string(change.path);
}

}  // namespace

const std::map<std::string, Target>& targets() {
  static const std::map<std::string, Target> all{{"address", address},
                                                 {"api_servers", api_servers},
                                                 {"documents", documents},
                                                 {"duration", duration},
                                                 {"event", event},
                                                 {"frames", frames},
                                                 {"list", list},
                                                 {"http", http},
                                                 {"patch", patch},
                                                 {"patroni", patroni},
                                                 {"pod", pod},
                                                 {"review", review},
                                                 {"selector", selector},
                                                 {"size", size},
                                                 {"status", patroni_status},
                                                 {"no_proxy", no_proxy},
                                                 {"lease", lease},
                                                 {"target", target},
                                                 {"text", text}};
  return all;
}

}  // namespace hush::fuzz
