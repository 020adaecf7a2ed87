#include "base/documents/yaml_parser.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <utility>

#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <simdjson.h>
#include <yaml.h>

#include "base/result.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace hush {
namespace {

constexpr std::size_t kMaxDepth = 200;
// For a whole input. Kubernetes stores no object of more than a few MiB.
constexpr Bytes kMaxExpansion{32 << 20};

// A node, and how large it is when written out with no alias.
struct Measured {
  const YamlNode* node;
  std::size_t bytes;
  std::size_t lines;
  std::size_t depth = 0;

  [[nodiscard]] std::size_t bytes_at(std::size_t level) const { return bytes + 2 * level * lines; }
};

std::string text_of(const yaml_char_t* text) {
  return text == nullptr ? "" : reinterpret_cast<const char*>(text);
}

bool holds(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// What editors and web pages do to YAML, and the parser's own message does not name.
std::string likely_cause(std::string_view text) {
  if (holds(text, "```")) return "; remove the Markdown fence";
  if (holds(text, "\xC2\xA0")) return "; the text holds no-break spaces";
  if (holds(text, "\n\t")) return "; YAML cannot be indented with tabs";
  if (holds(text, "\n\xEF\xBB\xBF")) return "; a byte order mark may stand only at the start of the input";
  return "";
}

// kubectl has one escape that YAML and libyaml lack, \'. Only the parser can tell whether such a backslash is
// between double quotes, so it passes through as a character that Unicode keeps for internal use.
constexpr std::string_view kBackslash = "\xEF\xB7\x90";

std::optional<std::string> hide_quote_escapes(std::string_view text) {
  if (!holds(text, "\\'") || holds(text, kBackslash) || boost::icontains(text, "\\uFDD0") ||
      boost::icontains(text, "\\U0000FDD0") || !simdjson::validate_utf8(text))
    return std::nullopt;
  std::string hidden;
  bool escaped = false;
  for (const char c : text) {
    if (escaped && c == '\'') hidden.replace(hidden.size() - 1, 1, kBackslash);
    hidden += c;
    escaped = !escaped && c == '\\';
  }
  return hidden;
}

constexpr std::string_view kEncodings =
    "the input must be text in UTF-8, or in UTF-16 with a byte order mark";

class Parser {
 public:
  explicit Parser(std::string_view text)
      : hidden_(hide_quote_escapes(text)), text_(hidden_ ? *hidden_ : text), unread_(text_) {
    if (yaml_parser_initialize(&parser_) == 0) throw std::bad_alloc();
    yaml_parser_set_input(&parser_, read, this);
  }
  Parser(const Parser&) = delete;
  Parser& operator=(const Parser&) = delete;
  ~Parser() {
    yaml_event_delete(&event_);
    yaml_parser_delete(&parser_);
  }

  void run(const std::function<void(const YamlNode&)>& each) {
    while (advance() != YAML_STREAM_END_EVENT) {
      if (event_.type != YAML_DOCUMENT_START_EVENT) continue;
      advance();
      each(*read_node(0).node);
      anchors_.clear();
      nodes_.clear();
    }
  }

 private:
  // kubectl ends a last line that is not ended, and a block of text there gains that line break.
  [[nodiscard]] std::string_view missing_break() const {
    using namespace std::string_view_literals;
    const std::string_view line_break = parser_.encoding == YAML_UTF8_ENCODING      ? "\n"sv
                                        : parser_.encoding == YAML_UTF16LE_ENCODING ? "\n\0"sv
                                        : parser_.encoding == YAML_UTF16BE_ENCODING ? "\0\n"sv
                                                                                    : ""sv;
    return text_.ends_with(line_break) ? "" : line_break;
  }

  static int read(void* source, unsigned char* buffer, std::size_t room, std::size_t* size) {
    Parser& self = *static_cast<Parser*>(source);
    if (self.unread_.empty() && !std::exchange(self.ended_, true)) self.unread_ = self.missing_break();
    *size = self.unread_.copy(reinterpret_cast<char*>(buffer), room);
    self.unread_.remove_prefix(*size);
    return 1;
  }

  yaml_event_type_t advance() {
    yaml_event_delete(&event_);
    if (yaml_parser_parse(&parser_, &event_) != 0) return event_.type;
    if (parser_.error == YAML_MEMORY_ERROR) throw std::bad_alloc();
    const std::string problem = parser_.problem;
    if (parser_.error == YAML_READER_ERROR) {
      const auto breaks = std::ranges::count(text_.substr(0, parser_.problem_offset), '\n');
      fail_at(static_cast<std::size_t>(breaks) + 1, problem + "; " + std::string(kEncodings));
    }
    std::string context;
    if (parser_.context != nullptr)
      context =
          std::string(" ") + parser_.context + " from line " + std::to_string(parser_.context_mark.line + 1);
    fail_at(parser_.problem_mark.line + 1, problem + context + likely_cause(text_));
  }

  [[nodiscard]] std::size_t line() const { return event_.start_mark.line + 1; }

  void check_depth(std::size_t depth) const {
    if (depth > kMaxDepth)
      fail_at(line(), "nested past the limit of " + std::to_string(kMaxDepth) + " levels");
  }

  Measured read_alias(std::size_t level) {
    const std::string name = text_of(event_.data.alias.anchor);
    const auto anchor = anchors_.find(name);
    if (anchor == anchors_.end()) fail_at(line(), "no anchor " + in_quotes(name) + " precedes its alias");
    const std::optional<Measured>& target = *anchor->second;
    if (!target) fail_at(line(), "the anchor " + in_quotes(name) + " contains itself");
    check_depth(level + target->depth);
    expansion_ += target->bytes_at(level);
    if (expansion_ > kMaxExpansion.count)
      fail_at(line(), "aliases expand past the limit of " + to_string(kMaxExpansion));
    return *target;
  }

  // Reads the node that begins with the present event.
  Measured read_node(std::size_t level) {
    if (event_.type == YAML_ALIAS_EVENT) return read_alias(level);
    check_depth(level);
    Slot& slot = nodes_.emplace_back();
    YamlNode& node = slot.node;
    node.line = line();
    const auto& data = event_.data;
    const bool is_scalar = event_.type == YAML_SCALAR_EVENT;
    const bool is_mapping = event_.type == YAML_MAPPING_START_EVENT;
    const yaml_char_t* collection = is_mapping ? data.mapping_start.anchor : data.sequence_start.anchor;
    if (const yaml_char_t* anchor = is_scalar ? data.scalar.anchor : collection)
      anchors_[text_of(anchor)] = &slot.measured;

    constexpr std::size_t kBytesPerValue = 16;
    Measured size{.node = &node, .bytes = kBytesPerValue, .lines = 1};
    if (is_scalar) {
      node.text.assign(reinterpret_cast<const char*>(data.scalar.value), data.scalar.length);
      const std::string_view backslash = data.scalar.style == YAML_DOUBLE_QUOTED_SCALAR_STYLE ? "" : "\\";
      if (hidden_) boost::replace_all(node.text, kBackslash, backslash);
      node.tag = text_of(data.scalar.tag);
      node.plain = node.tag.empty() && data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
      size.bytes += node.text.size();
      size.lines += static_cast<std::size_t>(std::ranges::count(node.text, '\n'));
    } else {
      node.kind = is_mapping ? YamlNode::Kind::mapping : YamlNode::Kind::sequence;
      while (advance() != (is_mapping ? YAML_MAPPING_END_EVENT : YAML_SEQUENCE_END_EVENT)) {
        const Measured child = read_node(level + 1);
        node.children.push_back(child.node);
        size.bytes += child.bytes_at(1);
        size.lines += child.lines;
        size.depth = std::max(size.depth, child.depth + 1);
      }
    }
    slot.measured = size;
    return size;
  }

  struct Slot {
    YamlNode node;
    std::optional<Measured> measured;  // once the node has ended
  };

  std::optional<std::string> hidden_;
  std::string_view text_;
  std::string_view unread_;
  bool ended_ = false;
  yaml_parser_t parser_{};
  yaml_event_t event_{};
  std::deque<Slot> nodes_;
  std::map<std::string, const std::optional<Measured>*> anchors_;
  std::size_t expansion_ = 0;
};

}  // namespace

void parse_yaml(std::string_view text, const std::function<void(const YamlNode&)>& each) {
  Parser(text).run(each);
}

void fail_at(std::size_t line, const std::string& problem) {
  throw bad_input("line " + std::to_string(line) + ": " + problem);
}

}  // namespace hush
