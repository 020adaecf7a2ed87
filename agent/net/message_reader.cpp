#include "net/message_reader.hpp"

#include <limits>

#include <boost/beast/http/basic_parser.hpp>

namespace hush::net {

namespace beast = boost::beast;
namespace http = beast::http;

namespace {

// Beast's parser, reporting into plain values. It finds the framing; nothing is written out again.
class Parser {
 public:
  Head head;
  std::string body;
  bool keeps_headers = true;
  bool head_done = false;
  bool done = false;
  bool in_chunks = false;
  bool inside_chunk = false;
  bool had_chunk = false;

  virtual ~Parser() = default;
  // Returns how much of `input` it has used.
  virtual std::size_t feed(std::string_view input) = 0;
  virtual void feed_end() = 0;
};

template <bool IsRequest>
class BeastParser final : public Parser, public http::basic_parser<IsRequest> {
 public:
  BeastParser(std::uint32_t head_limit, bool bodiless) {
    this->header_limit(head_limit);
    this->body_limit(std::numeric_limits<std::uint64_t>::max());
    this->skip(bodiless);
  }

  std::size_t feed(std::string_view input) override {
    std::size_t used = 0;
    while (used < input.size() && !done) {
      beast::error_code error;
      used += this->put(boost::asio::const_buffer(input.data() + used, input.size() - used), error);
      if (error == http::error::need_more) break;
      if (error)
        throw bad_message(error == http::error::header_limit ? 431 : 400, "HTTP: " + error.message());
    }
    return used;
  }

  void feed_end() override {
    beast::error_code error = http::error::partial_message;
    if (head_done) this->put_eof(error);
    if (error) throw Failure("closed in the middle of a message");
    done = true;
  }

 private:
  using Text = beast::string_view;
  using Code = beast::error_code;

  void on_request_impl(http::verb /*verb*/, Text method, Text target, int /*version*/,
                       Code& /*error*/) override {
    head.method = method;
    head.target = target;
  }
  void on_response_impl(int status, Text /*reason*/, int /*version*/, Code& /*error*/) override {
    head.status = static_cast<unsigned>(status);
  }
  void on_field_impl(http::field /*field*/, Text name, Text value, Code& /*error*/) override {
    if (keeps_headers && !head_done) head.headers.emplace_back(name, value);
  }
  void on_header_impl(Code& /*error*/) override {
    head_done = true;
    head.keep_alive = this->keep_alive();
    in_chunks = this->chunked();
    if (const auto length = this->content_length()) head.content_length = *length;
  }
  void on_body_init_impl(const boost::optional<std::uint64_t>& /*length*/, Code& /*error*/) override {}
  std::size_t on_body_impl(Text data, Code& /*error*/) override {
    body.append(data);
    return data.size();
  }
  void on_chunk_header_impl(std::uint64_t /*size*/, Text /*extensions*/, Code& /*error*/) override {
    inside_chunk = had_chunk = true;
  }
  std::size_t on_chunk_body_impl(std::uint64_t remaining, Text data, Code& error) override {
    inside_chunk = data.size() < remaining;
    return on_body_impl(data, error);
  }
  void on_finish_impl(Code& /*error*/) override { done = true; }
};

}  // namespace

struct MessageReader::State {
  Stream stream;
  Kind kind;
  std::uint32_t head_limit;
  std::unique_ptr<Parser> parser;
  std::string input;        // not yet used by the parser
  std::size_t in_wire = 0;  // how much of `input` has gone to `wire` already
  std::string wire;

  void parse() {
    const auto used = parser->feed(input);
    // The parser leaves a chunk's closing CRLF until the next chunk begins. A client does not hand a
    // watch event on without it, so all input counts as wire for as long as the message goes on.
    const auto end = parser->done ? used : input.size();
    wire.append(input, in_wire, end - in_wire);
    input.erase(0, used);
    in_wire = end - used;
    if (!parser->done && input.size() > head_limit) throw bad_message(431, "HTTP: header limit exceeded");
  }
};

MessageReader::MessageReader(Stream stream, Kind kind, std::uint32_t head_limit)
    : state_(new State{std::move(stream), kind, head_limit}) {}
MessageReader::MessageReader(MessageReader&&) noexcept = default;
MessageReader& MessageReader::operator=(MessageReader&&) noexcept = default;
MessageReader::~MessageReader() = default;

Task<bool> MessageReader::wait_for_message() {
  if (!state_->input.empty()) co_return true;
  state_->input.shrink_to_fit();
  co_return co_await state_->stream.read_into(state_->input);
}

Task<Head> MessageReader::read_head(bool bodiless) {
  auto& state = *state_;
  if (state.kind == Kind::requests) {
    state.parser = std::make_unique<BeastParser<true>>(state.head_limit, false);
  } else {
    state.parser = std::make_unique<BeastParser<false>>(state.head_limit, bodiless);
  }
  state.parser->keeps_headers = state.kind != Kind::passed_responses;
  state.wire.clear();
  state.parse();
  while (!state.parser->head_done) co_await read_more();
  co_return std::move(state.parser->head);
}

Task<> MessageReader::read_more() {
  if (co_await state_->stream.read_into(state_->input)) {
    state_->parse();
  } else {
    state_->parser->feed_end();
  }
}

Task<> MessageReader::read_up_to(std::size_t limit) {
  // Tiny chunks make the wire form many times the size of the body.
  while (!done() && body().size() <= limit && state_->wire.size() <= 2 * limit + state_->head_limit)
    co_await read_more();
}

Task<std::string> MessageReader::read_body(std::size_t limit) {
  for (;;) {
    if (body().size() > limit) throw bad_message(413, "the body is over " + std::to_string(limit) + " bytes");
    if (done()) co_return take().body;
    state_->wire.clear();
    co_await read_more();
  }
}

bool MessageReader::done() const {
  return state_->parser->done;
}

const std::string& MessageReader::body() const {
  return state_->parser->body;
}

Piece MessageReader::take() {
  return {std::exchange(state_->wire, {}), std::exchange(state_->parser->body, {})};
}

bool MessageReader::between_chunks() const {
  const auto* parser = state_->parser.get();
  return parser != nullptr && parser->in_chunks && !parser->done && !parser->inside_chunk &&
         state_->input == (parser->had_chunk ? "\r\n" : "");
}

std::string MessageReader::take_surplus() {
  return std::exchange(state_->input, {});
}

}  // namespace hush::net
