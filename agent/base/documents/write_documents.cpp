#include <yaml.h>

#include "base/documents/documents.hpp"
#include "base/documents/scalar.hpp"
#include "base/json.hpp"

namespace hush {
namespace {

// Only what starts with a letter or a slash is safe from being read as a number, a date or a time.
bool is_safe_plain(std::string_view text) {
  const auto is_printable = [](char c) { return c >= ' ' && c <= '~'; };
  const bool starts_well =
      !text.empty() && (std::isalpha(static_cast<unsigned char>(text.front())) != 0 || text.front() == '/');
  return starts_well && std::ranges::all_of(text, is_printable) && resolve_plain(text).is_string();
}

// libyaml falls back on quotes where the syntax rules a style out.
yaml_scalar_style_t style_for(std::string_view text) {
  if (is_safe_plain(text)) return YAML_PLAIN_SCALAR_STYLE;
  // A block that ends in an empty line would depend on what follows it.
  const bool is_block = text.ends_with('\n') && !text.ends_with("\n\n") && text.find_first_of(" \n") != 0;
  return is_block ? YAML_LITERAL_SCALAR_STYLE : YAML_DOUBLE_QUOTED_SCALAR_STYLE;
}

// It escapes all that is not ASCII: YAML 1.1 takes some such characters for line breaks, even between quotes.
class Emitter {
 public:
  explicit Emitter(std::string& out) {
    if (yaml_emitter_initialize(&emitter_) == 0) throw std::bad_alloc();
    const auto append = [](void* target, unsigned char* bytes, std::size_t size) {
      static_cast<std::string*>(target)->append(bytes, bytes + size);
      return 1;
    };
    yaml_emitter_set_output(&emitter_, append, &out);
    yaml_emitter_set_width(&emitter_, -1);
  }
  Emitter(const Emitter&) = delete;
  Emitter& operator=(const Emitter&) = delete;
  ~Emitter() { yaml_emitter_delete(&emitter_); }

  void write(const std::vector<json::value>& documents) {
    emit(yaml_stream_start_event_initialize, YAML_UTF8_ENCODING);
    for (const json::value& document : documents) {
      emit(yaml_document_start_event_initialize, nullptr, nullptr, nullptr, 1);
      node(document);
      emit(yaml_document_end_event_initialize, 1);
    }
    emit(yaml_stream_end_event_initialize);
  }

 private:
  template <typename Initialize, typename... Arguments>
  void emit(Initialize initialize, Arguments... arguments) {
    yaml_event_t event{};
    if (initialize(&event, arguments...) == 0 || yaml_emitter_emit(&emitter_, &event) == 0)
      throw bad_input("cannot write YAML: a value is not UTF-8");
  }

  void scalar(std::string_view text, yaml_scalar_style_t style) {
    emit(yaml_scalar_event_initialize, nullptr, nullptr, reinterpret_cast<const yaml_char_t*>(text.data()),
         static_cast<int>(text.size()), 1, 1, style);
  }

  void node(const json::value& value) {
    if (const json::object* members = value.if_object()) {
      emit(yaml_mapping_start_event_initialize, nullptr, nullptr, 1, YAML_BLOCK_MAPPING_STYLE);
      for (const auto& member : *members) {
        scalar(member.key(), style_for(member.key()));
        node(member.value());
      }
      emit(yaml_mapping_end_event_initialize);
    } else if (const json::array* items = value.if_array()) {
      emit(yaml_sequence_start_event_initialize, nullptr, nullptr, 1, YAML_BLOCK_SEQUENCE_STYLE);
      for (const json::value& item : *items) node(item);
      emit(yaml_sequence_end_event_initialize);
    } else if (value.is_string()) {
      scalar(value.get_string(), style_for(value.get_string()));
    } else {
      scalar(print_scalar(value), YAML_PLAIN_SCALAR_STYLE);
    }
  }

  yaml_emitter_t emitter_{};
};

}  // namespace

std::string write_yaml(const std::vector<json::value>& documents) {
  std::string text;
  Emitter(text).write(documents);
  return text;
}

std::string write_json(const std::vector<json::value>& documents) {
  if (documents.size() == 1) return pretty_json(documents.front());
  return pretty_json(
      {{"apiVersion", "v1"}, {"kind", "List"}, {"items", json::array(documents.begin(), documents.end())}});
}

}  // namespace hush
