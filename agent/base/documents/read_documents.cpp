// Unlike kubectl, this refuses:
// - legacy encodings such as Latin-1, `!!binary` values that are not UTF-8, and escaped surrogate pairs in
//   UTF-16 JSON;
// - a byte order mark or `#` directly after `---`, and a document after `...` with no `---`;
// - a value that ends in `:` inside `[ ]`;
// - more than 200 levels of nesting, or 32 MiB of expanded aliases.

#include <optional>
#include <set>

#include <simdjson.h>

#include "base/documents/documents.hpp"
#include "base/documents/scalar.hpp"
#include "base/documents/yaml_parser.hpp"
#include "base/text.hpp"

namespace hush {
namespace {

using Warnings = std::vector<std::string>;

std::string repeated(std::string_view key) {
  return "the key " + in_quotes(key) + " appears twice, and the last one counts";
}

class YamlReader {
 public:
  explicit YamlReader(Warnings& warnings) : warnings_(warnings) {}

  json::value convert(const YamlNode& node) {
    if (node.kind == YamlNode::Kind::scalar) return resolve_value(node);
    if (node.kind == YamlNode::Kind::mapping) return mapping(node);
    json::array items;
    for (const YamlNode* item : node.children) items.push_back(convert(*item));
    return items;
  }

 private:
  json::object mapping(const YamlNode& node) {
    json::object members;
    std::set<std::string> written;
    for (std::size_t index = 0; index < node.children.size(); index += 2) {
      const YamlNode& key = *node.children[index];
      const YamlNode& value = *node.children[index + 1];
      if (key.text == "<<" && (key.plain || key.tag == "!" || key.tag == "tag:yaml.org,2002:merge")) {
        merge(value, members);
        continue;
      }
      const std::string name = resolve_key(key);
      members[name] = convert(value);
      if (written.insert(name).second || !warned_.insert(&key).second) continue;
      warnings_.push_back("line " + std::to_string(key.line) + ": " + repeated(name) +
                          (name == "kind" ? "; is a `---` missing?" : ""));
    }
    return members;
  }

  // Unlike the YAML standard, kubectl lets a merge replace the keys that stand before it.
  void merge(const YamlNode& source, json::object& members) {
    json::object merged;
    for (const YamlNode* base :
         source.kind == YamlNode::Kind::sequence ? source.children : std::vector{&source}) {
      if (base->kind != YamlNode::Kind::mapping) fail_at(base->line, "`<<` can merge only mappings");
      for (auto& member : mapping(*base)) merged.emplace(member.key(), std::move(member.value()));
    }
    for (auto& member : merged) members[member.key()] = std::move(member.value());
  }

  Warnings& warnings_;
  // Aliases bring a key here more than once.
  std::set<const YamlNode*> warned_;
};

// Boost.JSON's own parser is not exact: it would make a CPU request of 0.3 a little larger.
json::value convert(simdjson::dom::element element, Warnings& warnings) {
  using Type = simdjson::dom::element_type;
  switch (element.type()) {
    case Type::OBJECT: {
      json::object members(simdjson::dom::object(element).size());
      for (const auto member : simdjson::dom::object(element)) {
        if (!members.insert_or_assign(member.key, convert(member.value, warnings)).second)
          warnings.push_back(repeated(member.key));
      }
      return members;
    }
    case Type::ARRAY: {
      json::array items;
      for (const auto item : simdjson::dom::array(element)) items.push_back(convert(item, warnings));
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

std::optional<std::vector<json::value>> read_json_run(std::string_view text, Warnings& warnings) {
  const simdjson::padded_string padded(text);
  simdjson::dom::parser parser;
  simdjson::dom::document_stream stream;
  if (parser.parse_many(padded, padded.size() + 1).get(stream) != simdjson::SUCCESS) return std::nullopt;
  std::vector<json::value> documents;
  for (auto document : stream) {
    if (document.error() != simdjson::SUCCESS) return std::nullopt;
    documents.push_back(convert(document.value(), warnings));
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
  Warnings unheeded;
  return convert(document.value(), unheeded);
}

std::vector<json::value> read_documents(std::string_view text, Warnings* warnings) {
  Warnings found;
  // kubectl's rule: what begins with a brace is JSON if it can be. YAML 1.1 does not take all of JSON.
  auto documents = trim(text).starts_with('{') ? read_json_run(trim(text), found) : std::nullopt;
  if (!documents) {
    found.clear();
    documents.emplace();
    parse_yaml(text, [&](const YamlNode& root) {
      if (json::value document = YamlReader(found).convert(root); !document.is_null())
        documents->push_back(std::move(document));
    });
  }
  if (warnings != nullptr) warnings->insert(warnings->end(), found.begin(), found.end());
  return std::move(*documents);
}

}  // namespace hush
