#include <boost/json/serialize.hpp>
#include <boost/locale/utf.hpp>
#include <yaml-cpp/yaml.h>

#include "base/documents/documents.hpp"
#include "base/documents/scalar.hpp"
#include "base/text.hpp"

namespace hush {
namespace {

bool is_printable(char c) {
  return c >= ' ' && c <= '~';
}

// Only what starts with a letter or a slash is safe from being read as a number, a date or a time.
bool is_safe_plain(std::string_view text) {
  const bool starts_well =
      !text.empty() && (std::isalpha(static_cast<unsigned char>(text.front())) != 0 || text.front() == '/');
  return starts_well && !text.ends_with(':') && std::ranges::all_of(text, is_printable) &&
         resolve_plain(text).is_string();
}

// yaml-cpp writes only the plain `|` form, which keeps one final line break and cannot begin with a space.
bool is_safe_block(std::string_view text) {
  return text.ends_with('\n') && !text.ends_with("\n\n") && text.find_first_of(" \n") != 0 &&
         text.find(" \n") == std::string_view::npos &&
         std::ranges::all_of(text, [](char c) { return c == '\n' || is_printable(c); });
}

// yaml-cpp would silently write U+FFFD for each of these.
void refuse_noncharacters(std::string_view text) {
  for (const auto* at = text.begin(); at != text.end();) {
    const auto point = boost::locale::utf::utf_traits<char>::decode(at, text.end());
    if ((point & 0xFFFE) == 0xFFFE || (point >= 0xFDD0 && point <= 0xFDEF)) {
      throw bad_input(in_quotes(text) +
                      " holds a Unicode noncharacter, which cannot be written as YAML; use -o json");
    }
  }
}

void emit_text(YAML::Emitter& out, std::string_view text, bool is_key) {
  if (!is_key && is_safe_block(text)) {
    out << YAML::Literal << std::string(text.substr(0, text.size() - 1));
  } else if (is_safe_plain(text)) {
    out << std::string(text);
  } else {
    refuse_noncharacters(text);
    out << YAML::DoubleQuoted << std::string(text);
  }
}

void emit(YAML::Emitter& out, const json::value& value) {
  if (const json::object* members = value.if_object()) {
    if (members->empty()) out << YAML::Flow;
    out << YAML::BeginMap;
    for (const auto& member : *members) {
      emit_text(out, member.key(), true);
      emit(out, member.value());
    }
    out << YAML::EndMap;
  } else if (const json::array* items = value.if_array()) {
    if (items->empty()) out << YAML::Flow;
    out << YAML::BeginSeq;
    for (const json::value& item : *items) emit(out, item);
    out << YAML::EndSeq;
  } else if (value.is_string()) {
    emit_text(out, value.get_string(), false);
  } else if (value.is_null()) {
    out << YAML::LowerNull << YAML::Null;
  } else {
    out << print_scalar(value);
  }
}

void print(std::string& out, const json::value& value, const std::string& indent) {
  const std::string inner = indent + "  ";
  std::string_view separator = "\n";
  if (value.is_object() && !value.get_object().empty()) {
    out += '{';
    for (const auto& member : value.get_object()) {
      out.append(std::exchange(separator, ",\n"))
          .append(inner)
          .append(json::serialize(member.key()))
          .append(": ");
      print(out, member.value(), inner);
    }
    out += '\n' + indent + '}';
  } else if (value.is_array() && !value.get_array().empty()) {
    out += '[';
    for (const json::value& item : value.get_array()) {
      out.append(std::exchange(separator, ",\n")).append(inner);
      print(out, item, inner);
    }
    out += '\n' + indent + ']';
  } else {
    out += print_scalar(value);
  }
}

}  // namespace

std::string write_yaml(const std::vector<json::value>& documents) {
  std::string text;
  for (const json::value& document : documents) {
    YAML::Emitter out;
    // YAML 1.1 takes some characters beyond ASCII for line breaks, even between quotes.
    out.SetOutputCharset(YAML::EscapeNonAscii);
    emit(out, document);
    text.append(text.empty() ? "" : "---\n").append(out.c_str()).append("\n");
  }
  return text;
}

std::string write_json(const std::vector<json::value>& documents) {
  const json::value list = {
      {"apiVersion", "v1"}, {"kind", "List"}, {"items", json::array(documents.begin(), documents.end())}};
  std::string text;
  print(text, documents.size() == 1 ? documents.front() : list, "");
  return text + '\n';
}

}  // namespace hush
