#include <simdjson.h>

#include "base/documents/documents.hpp"
#include "base/documents/scalar.hpp"
#include "base/documents/yaml_parser.hpp"

namespace hush {
namespace {

// Far beyond any manifest. Aliases can nest for ever, or multiply a few lines into billions of values.
constexpr int kMaxDepth = 200;
constexpr std::size_t kMaxValuesPerByte = 100;

class YamlReader {
 public:
  explicit YamlReader(std::size_t bytes) : budget_((bytes + 1) * kMaxValuesPerByte) {}

  json::value convert(const YAML::Node& node, int depth) {
    if (depth > kMaxDepth || budget_-- == 0) fail_at(node.Mark(), "too deeply nested, or too many aliases");
    if (node.IsMap()) return mapping(node, depth);
    if (node.IsSequence()) {
      json::array items;
      for (const YAML::Node& item : node) items.push_back(convert(item, depth + 1));
      return items;
    }
    if (!node.IsScalar()) return nullptr;
    const bool is_text = node.Tag() == "!" || node.Tag() == "tag:yaml.org,2002:str";
    return is_text ? json::value(json::string(text_of(node))) : resolve_plain(text_of(node));
  }

 private:
  json::value mapping(const YAML::Node& node, int depth) {
    json::object members;
    json::array merged;
    for (const auto& member : node) {
      if (!member.first.IsScalar())
        fail_at(member.first.Mark(), "a key must be text; is this an unrendered template?");
      const std::string key = text_of(member.first);
      json::value value = convert(member.second, depth + 1);
      if (key == "<<" && member.first.Tag() == "?") {
        const json::array bases = value.is_array() ? value.get_array() : one(value);
        merged.insert(merged.end(), bases.begin(), bases.end());
      } else if (!members.emplace(key, std::move(value)).second) {
        fail_at(member.first.Mark(), "the key `" + key + "` appears twice; is a `---` missing?");
      }
    }
    for (const json::value& base : merged) {
      if (!base.is_object()) fail_at(node.Mark(), "`<<` can merge only mappings");
      members.insert(base.get_object().begin(), base.get_object().end());
    }
    return members;
  }

  std::size_t budget_;
};

// Boost.JSON's own parser is not exact: it would make a CPU request of 0.3 a little larger.
json::value convert(simdjson::dom::element element) {
  using Type = simdjson::dom::element_type;
  switch (element.type()) {
    case Type::OBJECT: {
      json::object members;
      for (const auto member : simdjson::dom::object(element)) members[member.key] = convert(member.value);
      return members;
    }
    case Type::ARRAY: {
      json::array items;
      for (const auto item : simdjson::dom::array(element)) items.push_back(convert(item));
      return items;
    }
    case Type::STRING:
      return json::value(element.get_string().value());
    case Type::INT64:
      return element.get_int64().value();
    case Type::UINT64:
      return element.get_uint64().value();
    case Type::DOUBLE:
      return element.get_double().value();
    case Type::BOOL:
      return element.get_bool().value();
    default:
      return nullptr;
  }
}

std::optional<std::vector<json::value>> read_json_run(std::string_view text) {
  const simdjson::padded_string padded(text);
  simdjson::dom::parser parser;
  simdjson::dom::document_stream stream;
  if (parser.parse_many(padded, padded.size() + 1).get(stream) != simdjson::SUCCESS) return std::nullopt;
  std::vector<json::value> documents;
  for (auto document : stream) {
    if (document.error() != simdjson::SUCCESS) return std::nullopt;
    documents.push_back(convert(document.value()));
  }
  if (stream.truncated_bytes() > 0) return std::nullopt;
  return documents;
}

}  // namespace

json::value read_json(std::string_view text) {
  simdjson::dom::parser parser;
  auto document = parser.parse(text.data(), text.size());
  if (document.error() != simdjson::SUCCESS) {
    throw bad_input(std::string("not JSON: ") + simdjson::error_message(document.error()));
  }
  return convert(document.value());
}

std::vector<json::value> read_documents(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  // What only looks like JSON goes on to the YAML reader, which takes flow style and names the line of an
  // error.
  if (const std::size_t first = text.find_first_not_of(" \t\r\n");
      first != std::string_view::npos && text[first] == '{') {
    if (auto documents = read_json_run(text)) return std::move(*documents);
  }
  std::vector<json::value> documents;
  YamlReader reader(text.size());
  for (const YAML::Node& node : load_yaml(text)) {
    if (!node.IsNull()) documents.push_back(reader.convert(node, 0));
  }
  return documents;
}

}  // namespace hush
