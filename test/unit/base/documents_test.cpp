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

TEST(Documents, TheStandInForABackslashIsKeptWhereItIsMeant) {
  for (const std::string escape : {R"(\uFDD0)", R"(\U0000fdd0)"})
    EXPECT_EQ(read(R"("\\')" + escape + '"'), json::value("\\'\xEF\xB7\x90")) << escape;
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
                                          "\xEF\xBF\xBF",
                                          "\xEF\xBB\xBF",
                                          ".inf",
                                          std::string(2000, 'k'),
                                          std::string("a\0b", 3)};
  for (const std::string& text : texts) {
    const json::value document = {{"first", text}, {text, one(json::string(text))}, {"last", text}};
    EXPECT_EQ(read(write_yaml({document})), document) << write_yaml({document});
    EXPECT_EQ(read(write_json({document})), document);
  }
}

TEST(Documents, TheEscapesThatKubectlWritesAreRead) {
  EXPECT_EQ(JsonView(read(R"(a: "\_à\N")"))["a"].text(), "\xC2\xA0à\xC2\x85");
}

TEST(Documents, NumbersInJsonAreExact) {
  EXPECT_EQ(write_yaml({read(R"({"cpu": 0.3, "id": 9007199254740993})")}),
            "cpu: 0.3\nid: 9007199254740993\n");
}

TEST(Documents, AnchorsAndMergeKeysAreFollowed) {
  EXPECT_EQ(read("{a: &a {x: 1, z: 2}, b: {<<: *a, z: 3}, c: {z: 3, <<: [{x: 0}, *a]}}"),
            read(R"({"a": {"x": 1, "z": 2}, "b": {"x": 1, "z": 3}, "c": {"x": 0, "z": 2}})"));
}

TEST(Documents, TagsAndKeysMeanWhatTheyMeanToKubectl) {
  EXPECT_EQ(read("[!!string False, !mine 1, !!str 1, !!int '2', !!float 3, !!binary aGk=, ! 4]"),
            read_json(R"(["False", "1", "1", 2, 3, "hi", "4"])"));
  EXPECT_EQ(read("{on: a, 0x10: b, 1.50: c, 1e6: d, 'no': e}"),
            read_json(R"({"true": "a", "16": "b", "1.5": "c", "1e+06": "d", "no": "e"})"));
}

TEST(Documents, TheLastOfTwoEqualKeysCountsWithOneWarning) {
  std::vector<std::string> warnings;
  EXPECT_EQ(read_documents("a: &a\n  k: 1\n  k: 2\nb: {<<: *a, k: 3}\n", &warnings).at(0),
            read("{a: {k: 2}, b: {k: 3}}"));
  EXPECT_EQ(read_documents(R"({"j": 1, "j": 2})", &warnings).at(0), read("j: 2"));
  EXPECT_THAT(warnings,
              testing::ElementsAre(HasSubstr(R"(line 3: the key "k" appears twice)"), HasSubstr(R"("j")")));
}

TEST(Documents, AliasesAreBoundedByTheBytesThatTheyExpandTo) {
  const auto repeat = [](std::string_view part, int times) {
    std::string text;
    for (int i = 0; i < times; ++i) text += part;
    return text;
  };
  const std::string anchor = "a: &a " + std::string(10'000, 'x') + "\n";
  const std::string within = anchor + "b: [" + repeat("*a,", 2000) + "]\n";
  EXPECT_EQ(read(within).at("b").as_array().size(), 2000U);
  const std::string indented = "a: &a \"" + repeat("x\\n", 5000) + "\"\nb: " + repeat("[", 150) +
                               repeat("*a,", 100) + repeat("]", 150);
  const std::vector texts{anchor + "b: [" + repeat("*a,", 4000) + "]", within + "---\n" + within, indented};
  for (const std::string& text : texts) {
    EXPECT_THAT([&] { read_documents(text); }, ThrowsMessage<Failure>(HasSubstr("the limit of 32MiB")));
  }
}

TEST(Documents, StreamsAreSplitAndEmptyDocumentsDropped) {
  EXPECT_EQ(read_documents("---\n# nothing\n---\na: 1\n...\n---\nb: 2\n---\n").size(), 2U);
  EXPECT_EQ(read_documents("{\"a\": 1}\n{\"b\": 2}\n").size(), 2U);
  EXPECT_EQ(read_documents("{\"a\": 1}\n---\n{\"b\": 2}\n").size(), 2U);
  EXPECT_EQ(read_documents(" \n").size(), 0U);
  EXPECT_EQ(JsonView(read(write_json(read_documents("a: 1\n---\nb: 2"))))["kind"].text(), "List");
}

TEST(Documents, WindowsLineEndsDoNotEnterAScript) {
  EXPECT_EQ(JsonView(read("\xEF\xBB\xBFrun: |\r\n  a\r\n  b\r\n"))["run"].text(), "a\nb\n");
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
      {"a: 1\nb: {{ .Values.b }}\n", "line 2: a key must be text"},
      {"a: 1\n~: 2\n", "line 2: a key cannot be null"},
      {"a: caf\xE9\n", "must be text in UTF-8"},
      {"a: &a [*a]\n", "contains itself"},
      {"a: &a 1\n---\nb: *a\n", "line 3: no anchor"},
      {"a: .inf\n", "put it in quotes"},
      {"a: !!int x\n", "is not a !!int"},
      {"a: {<<: 1}\n", "only mappings"},
      {"a:\n\tb: 1\n", "indented with tabs"},
      {"a: 1\ncaf\x80: 1\n", "line 2: invalid leading UTF-8 octet; the input must be text in UTF-8"},
      {"{\"a\": 1},\n{\"b\": 2}", "line 1"},
      {std::string(100'000, '['), "the limit of 200 levels"},
      {laughs, "aliases expand past the limit"},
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
