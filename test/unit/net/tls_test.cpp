#include <gmock/gmock.h>

#include "net/certificates.hpp"
#include "support/tasks.hpp"

namespace hush::net {
namespace {

using testing::HasSubstr;

Task<> tell_fingerprint(Stream stream, TlsContext tls) {
  co_await stream.handshake_as_server(tls);
  const auto text = "<" + stream.peer_fingerprint() + ">";
  co_await stream.write(text);
}

Task<std::string> visit(Executor executor, TlsContext server_tls, TlsContext client_tls, std::string name) {
  const test::Server server(executor,
                            [&](Stream stream) { return tell_fingerprint(std::move(stream), server_tls); });
  auto stream = co_await connect(server.address, 10s);
  std::string told;
  try {
    co_await stream.handshake_as_client(client_tls, name);
    co_await stream.read_into(told);
  } catch (const Failure& failure) {
    co_return failure.kind == Failure::Kind::untrusted ? "untrusted" : "refused";
  }
  co_return told;
}

Issued issue() {
  return *issue_server_identity("gate", {"kubernetes", "127.0.0.1"});
}

TASK_TEST(Tls, AServerIsTrustedForItsOwnNamesByItsOwnCa) {
  const auto issued = issue();
  const auto server = *TlsContext::server(issued.server);
  const auto client = *TlsContext::client({.ca = issue().ca + issued.ca});
  for (const std::string name : std::to_array({"kubernetes", "127.0.0.1", "example.com", "127.0.0.2"})) {
    const auto outcome = co_await visit(executor, server, client, name);
    EXPECT_EQ(outcome, name == "kubernetes" || name == "127.0.0.1" ? "<>" : "untrusted") << name;
  }
  const auto stranger = *TlsContext::client({.ca = issue().ca});
  const std::string name = "kubernetes";
  const auto outcome = co_await visit(executor, server, stranger, name);
  EXPECT_EQ(outcome, "untrusted");
}

TASK_TEST(Tls, APinnedLinkShowsWhoCalledAndNeedsACertificate) {
  const auto caller = *make_self_signed_identity("peer");
  const auto server = *TlsContext::pinned(*make_self_signed_identity("peer"));
  const auto known = *TlsContext::pinned(caller);
  const auto anonymous = *TlsContext::client({.verify = false});
  const std::string any_name;
  const auto told = co_await visit(executor, server, known, any_name);
  EXPECT_EQ(told, "<" + fingerprint(caller) + ">");
  EXPECT_EQ(fingerprint(caller).size(), 64);
  const auto refusal = co_await visit(executor, server, anonymous, any_name);
  EXPECT_EQ(refusal, "refused");
}

TEST(Tls, ABundleMayComeFromWindowsButNotCutShort) {
  const auto ca = issue().ca;
  std::string windows = "\xEF\xBB\xBF";
  for (const char c : ca) windows += c == '\n' ? "\r\n" : std::string(1, c);
  EXPECT_TRUE(check_certificates(windows + "# a comment\r\n" + ca));
  EXPECT_THAT(check_certificates(ca + ca.substr(0, 100)).error().message, HasSubstr("damaged"));
  EXPECT_THAT(check_certificates("").error().message, HasSubstr("no PEM certificate"));
}

TEST(Tls, AKeyMustFitItsCertificate) {
  EXPECT_THAT(TlsContext::server({issue().server.certificate, issue().server.key}).error().message,
              HasSubstr("together"));
}

}  // namespace
}  // namespace hush::net
