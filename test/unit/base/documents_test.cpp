#include "base/documents/documents.hpp"

#include <gmock/gmock.h>

#include "base/documents/scalar.hpp"

namespace hush {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

json::value read(std::string_view text) {
  return read_documents(text).at(0);
}

TEST(Documents, PlainScalarsMeanWhatTheyMeanToKubectl) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"0755", "493"},
      {"0o755", "493"},
      {"0x1F", "31"},
      {"1_000", "1000"},
      {"-12", "-12"},
      {"+3", "3"},
      {"0", "0"},
      {"089", "89"},
      {"1e3", "1000"},
      {"0.3", "0.3"},
      {".5", "0.5"},
      {"on", "true"},
      {"No", "false"},
      {"y", "true"},
      {"~", "null"},
      {"1Gi", R"("1Gi")"},
      {"1.2.3", R"("1.2.3")"},
      {"12:30", R"("12:30")"},
      {"0x", R"("0x")"},
      {"inf", R"("inf")"},
      {"-", R"("-")"},
      {"2026-01-01", R"("2026-01-01")"},
      {"18446744073709551615", "18446744073709551615"},
  };
  for (const auto& [yaml, expected] : cases) EXPECT_EQ(print_scalar(resolve_plain(yaml)), expected) << yaml;
}

TEST(Documents, EveryStringSurvivesAsAValueAndAsAKey) {
  const std::vector<std::string> texts = {"0755",
                                          "on",
                                          "1e3",
                                          "null",
                                          "~",
                                          "",
                                          " ",
                                          "a ",
                                          "y",
                                          "=",
                                          "<<",
                                          "1:30",
                                          "a: b",
                                          "a:",
                                          "a #b",
                                          "- a",
                                          "*a",
                                          "{a}",
                                          "a\nb",
                                          "a\nb\n",
                                          "a\n\nb\n",
                                          "a\n\n",
                                          "\n",
                                          " a\nb\n",
                                          "a\n b\n",
                                          "a\r\nb\n",
                                          "---\n",
                                          "a\tb",
                                          "\"'\\",
                                          "\x01\x7f",
                                          "é😀",
                                          "\xC2\x85",
                                          "\xC2\xA0",
                                          "\xE2\x80\xA8",
                                          std::string(2000, 'k'),
                                          std::string("a\0b", 3)};
  for (const std::string& text : texts) {
    const json::value document = {{"first", text}, {text, one(json::string(text))}, {"last", text}};
    EXPECT_EQ(read(write_yaml({document})), document) << write_yaml({document});
    EXPECT_EQ(read(write_json({document})), document);
  }
}

TEST(Documents, TheEscapesThatKubectlWritesAreRead) {
  EXPECT_EQ(text_at(read(R"(a: "\_à\N")"), "a"), "\xC2\xA0à\xC2\x85");
}

TEST(Documents, NumbersInJsonAreExact) {
  EXPECT_EQ(write_yaml({read(R"({"cpu": 0.3, "id": 9007199254740993})")}),
            "cpu: 0.3\nid: 9007199254740993\n");
}

TEST(Documents, AnchorsAndMergeKeysAreFollowed) {
  EXPECT_EQ(read("{a: &a {x: 1, z: 2}, b: {z: 3, <<: *a}, c: !!str 1}"),
            read(R"({"a": {"x": 1, "z": 2}, "b": {"x": 1, "z": 3}, "c": "1"})"));
}

TEST(Documents, StreamsAreSplitAndEmptyDocumentsDropped) {
  EXPECT_EQ(read_documents("---\n# nothing\n---\na: 1\n...\n---\nb: 2\n---\n").size(), 2U);
  EXPECT_EQ(read_documents("{\"a\": 1}\n{\"b\": 2}\n").size(), 2U);
  EXPECT_EQ(read_documents("{\"a\": 1}\n---\n{\"b\": 2}\n").size(), 2U);
  EXPECT_EQ(read_documents(" \n").size(), 0U);
  EXPECT_EQ(text_at(read(write_json(read_documents("a: 1\n---\nb: 2"))), "kind"), "List");
}

TEST(Documents, WindowsLineEndsDoNotEnterAScript) {
  EXPECT_EQ(text_at(read("\xEF\xBB\xBFrun: |\r\n  a\r\n  b\r\n"), "run"), "a\nb\n");
}

TEST(Documents, ANoncharacterIsRefusedAsYamlAndKeptAsJson) {
  for (const std::string escape : {R"(\uFFFF)", R"(\uFFFE)", R"(\uFDD0)", R"(\uFDEF)", R"(\uD83F\uDFFF)"}) {
    const auto document = read(R"({"a": "x)" + escape + R"("})");
    EXPECT_THAT([&] { write_yaml({document}); }, ThrowsMessage<Failure>(HasSubstr("-o json"))) << escape;
    EXPECT_EQ(read(write_json({document})), document) << escape;
  }
  const auto neighbours = read(R"({"a": "\uFDCF \uFDF0 \uFFFD \uD83F\uDFFD"})");
  EXPECT_EQ(read(write_yaml({neighbours})), neighbours);
}

TEST(Documents, ErrorsNameTheLineAndTheCause) {
  std::string laughs = "a0: &a0 [x, x]\n";
  for (int i = 1; i < 40; ++i) {
    const std::string name = "a" + std::to_string(i);
    const std::string last = "*a" + std::to_string(i - 1);
    laughs.append(name).append(": &").append(name).append(" [").append(last).append(", ").append(last).append(
        "]\n");
  }
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"a: 1\nb: 2\na: 3\n", "line 3: the key `a` appears twice"},
      {"a: 1\nb: {{ .Values.b }}\n", "line 2: a key must be text"},
      {"a: caf\xE9\n", "line 1: the text is not UTF-8"},
      {"a: &a [*a]\n", "too deeply nested"},
      {"a:\n\tb: 1\n", "indented with tabs"},
      {"a: 1\ncaf\x80: 1\n", "line 2: the text is not UTF-8"},
      {"{\"a\": 1},\n{\"b\": 2}", "line 1: a stray comma"},
      {",", "a stray comma"},
      {laughs, "too many aliases"},
      {R"({"a": [1, 2)", "line 1"},
      {"{\"a\": 1}\n{\"b\": ", "line"},
  };
  for (const auto& [text, message] : cases) {
    const auto attempt = [&input = text] { read_documents(input); };
    EXPECT_THAT(attempt, ThrowsMessage<Failure>(HasSubstr(message))) << text;
  }
}

}  // namespace
}  // namespace hush
