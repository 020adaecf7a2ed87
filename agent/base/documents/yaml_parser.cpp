#include "base/documents/yaml_parser.hpp"

#include <bit>
#include <sstream>

#include <simdjson.h>
#include <yaml-cpp/eventhandler.h>

#include "base/documents/fields.hpp"
#include "base/text.hpp"

namespace hush {
namespace {

// What editors and web pages do to YAML, and the parser's own message does not name.
std::string likely_cause(std::string_view text) {
  const auto holds = [text](std::string_view part) { return text.find(part) != std::string_view::npos; };
  if (holds("```")) return "; remove the Markdown fence";
  if (holds("\xC2\xA0")) return "; the text holds no-break spaces";
  if (holds("\n\t")) return "; YAML cannot be indented with tabs";
  if (holds("\r") && !holds("\n")) return "; lines must end with LF or CRLF";
  return "";
}

void require_unicode(std::string_view text) {
  const bool is_utf16 = text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF");
  if (is_utf16) return;
  YAML::Mark mark;
  for (const std::string_view line : split(text, '\n')) {
    if (!simdjson::validate_utf8(line)) fail_at(mark, "the text is not UTF-8");
    ++mark.line;
  }
}

// At a stray comma between documents, yaml-cpp 0.7 finds empty documents for ever.
class ProgressCheck : public YAML::EventHandler {
 public:
  void OnDocumentStart(const YAML::Mark& mark) override {
    if (std::exchange(position_, mark.pos) == mark.pos)
      fail_at(mark, "a stray comma or other mark after a document");
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark&, YAML::anchor_t) override {}
  void OnAlias(const YAML::Mark&, YAML::anchor_t) override {}
  void OnScalar(const YAML::Mark&, const std::string&, YAML::anchor_t, const std::string&) override {}
  void OnSequenceStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                       YAML::EmitterStyle::value) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(const YAML::Mark&, const std::string&, YAML::anchor_t, YAML::EmitterStyle::value) override {
  }
  void OnMapEnd() override {}

 private:
  int position_ = -1;
};

}  // namespace

void fail_at(const YAML::Mark& mark, const std::string& problem) {
  throw bad_input("line " + std::to_string(mark.line + 1) + ": " + problem);
}

std::vector<YAML::Node> load_yaml(std::string_view text) try {
  require_unicode(text);
  std::istringstream stream{std::string(text)};
  YAML::Parser parser(stream);
  ProgressCheck check;
  while (parser.HandleNextDocument(check)) {
  }
  return YAML::LoadAll(std::string(text));
} catch (const YAML::Exception& error) {
  fail_at(error.mark, error.msg + likely_cause(text));
}

// For the escapes \N and \_, which kubectl writes, yaml-cpp gives only the second byte of the character.
std::string text_of(const YAML::Node& scalar) {
  std::string text;
  int awaited = 0;
  for (const char c : scalar.Scalar()) {
    if (awaited == 0 && (c == '\x85' || c == '\xA0')) text += '\xC2';
    awaited = awaited > 0 ? awaited - 1 : std::max(std::countl_one(static_cast<unsigned char>(c)) - 1, 0);
    text += c;
  }
  if (!simdjson::validate_utf8(text)) fail_at(scalar.Mark(), "the text is not UTF-8");
  return text;
}

}  // namespace hush
