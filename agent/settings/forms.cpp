#include "settings/forms.hpp"

#include <fmt/core.h>

#include "base/units.hpp"
#include "settings/patroni_url.hpp"

namespace hush::settings {
namespace {

template <auto Parse>
Result<> parses(std::string_view value) {
  const auto parsed = Parse(value);
  return parsed ? Result<>() : parsed.error();
}

constexpr std::string_view kNumber = R"((\d+\.?\d*|\.\d+) *)";

// A number with at most this many digits before its point, and then a unit.
std::string term(int digits, std::string_view unit) {
  return fmt::format(R"(\d{{0,{}}}(\.\d*)? *{} *)", digits, unit);
}

ChartRule duration_or(std::string_view words) {
  const std::string long_term =
      R"(([12]\d\d|3[0-5]\d|36[0-6]) *d|([1-7]\d{3}|8[0-6]\d\d|87[0-7]\d|878[0-4]) *h)";
  const std::string short_terms = fmt::format("({})?({}|{}|{}|{}){{0,5}}", term(2, "d"), term(3, "h"),
                                              term(4, "m(in)?"), term(6, "s"), term(9, "ms"));
  return {
      "a duration with a unit, such as 90s or 1h30m, up to a year",
      {fmt::format("^({}|({}(ms|s|m|min|h|d) *)+)$", words, kNumber),
       fmt::format("^({}|{}|{}|{}|{})$", words, long_term, term(5, "m(in)?"), term(7, "s"), short_terms)}};
}

ChartRule duration_rule() {
  return duration_or("0");
}

ChartRule refresh_rule() {
  ChartRule rule = duration_or("0|never|off|false");
  rule.expected += ", or never";
  return rule;
}

ChartRule heartbeat_rule() {
  ChartRule rule = duration_rule();
  rule.expected = "a duration from 1s to a year, such as 90s or 1h30m";
  rule.required.push_back(fmt::format(
      R"((^|[a-z ])0*[1-9](\d{{3}}|\d*(\.\d*)? *(s|{0}))|\.([1-9]|0[2-9])\d* *({0}))", "h|d|m([^s]|$)"));
  return rule;
}

ChartRule threshold_rule() {
  return {"a size above zero, such as 16Mi",
          {fmt::format("^{}([kMGT]|[KMGT](i|iB|B)|kB|B)?$", kNumber), "[1-9]",
           fmt::format("^({}|{}|{})$", term(6, "T.*"), term(9, "[kKMG].*"), term(18, "B?"))}};
}

ChartRule url_rule() {
  constexpr std::string_view kHost = R"(([^/@\s]*@)?(\[[0-9a-fA-F:.]+\]|[\w.~-]+))";
  constexpr std::string_view kPort =
      R"([1-9]\d{0,3}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5])";
  constexpr std::string_view kPath = R"([/?]([\w.~!$&'()*+,;=:@/?-]|%[0-9a-fA-F]{2})*)";
  return {"http://HOST:PORT or https://HOST:PORT, with or without a path",
          {fmt::format("^(https?|HTTPS?)://{}(:({}))?({})?$", kHost, kPort, kPath)}};
}

ChartRule dsn_rule() {
  constexpr std::string_view kKeyword =
      "(host|hostaddr|port|dbname|user|password|passfile|service|options|channel_binding|connect_timeout|"
      "client_encoding|(fallback_)?application_name|keepalives(_idle|_interval|_count)?|tcp_user_timeout|"
      "ssl(mode|compression|cert|key|password|rootcert|crl|crldir|sni|_min_protocol_version|"
      "_max_protocol_version)|requiressl|requirepeer|gssencmode|replication|"
      "target_session_attrs)";
  const std::string pairs =
      fmt::format(R"(({}\s*=\s*('([^'\\]|\\.)*'\s*|([^'\s\\]|\\.)([^\s\\]|\\.)*(\s+|$)|$))*)", kKeyword);
  const std::string uri =
      fmt::format(R"(postgres(ql)?://([^@/]*@)?[^,/?@]*(/[^?]*)?(\?(({}|ssl)=[^&=]*(&|$))*)?)", kKeyword);
  return {"a libpq connection string for one host, without Kerberos",
          {fmt::format("^({}|{})$", pairs, uri)},
          {R"((^|[\s?&])host\s*=\s*[^\s&]*,)", R"((^|[\s?&])gssencmode\s*=\s*'?require)",
           "^postgres(ql)?://.*%([^0-9a-fA-F]|.[^0-9a-fA-F]|.?$)"}};
}

}  // namespace

const Form kSwitch{};
const Form kName{"NAME"};
const Form kFile{"FILE"};
const Form kFolder{"DIR"};
const Form kAddress{"ADDRESS"};
const Form kUrl{"URL"};
const Form kSize{"SIZE"};

const Form kMode{"MODE", "hush|observe|off"};
const Form kStore{"KIND", "lease|configmap"};
const Form kLogLevel{"LEVEL", "debug|info|warn|error"};
const Form kLogFormat{"FORMAT", "text|json"};

const Form kDuration{"DURATION", "", parses<parse_duration>, duration_rule};
const Form kPatroniUrl{"URL", "", parses<parse_patroni_url>, url_rule};
// The live settings are checked by set(), and a connection string by libpq.
const Form kHeartbeat{"DURATION", "", nullptr, heartbeat_rule};
const Form kRefresh{"DURATION", "", nullptr, refresh_rule};
const Form kThreshold{"SIZE", "", nullptr, threshold_rule};
const Form kDsn{"DSN", "", nullptr, dsn_rule};

}  // namespace hush::settings
