#include <gmock/gmock.h>

#include "base/base64.hpp"
#include "net/openssl.hpp"
#include "sidecar/gate/tokens.hpp"
#include "sidecar/supervisor/keys.hpp"
#include "sidecar/supervisor/trust_dir.hpp"
#include "support/folder.hpp"

namespace hush::supervisor {
namespace {

namespace fs = std::filesystem;

std::string token_of(const std::string& pod, int serial, std::int64_t expiry = 1LL << 40) {
  auto claims = encode_base64(fmt::format(
      R"({{"sub":"system:serviceaccount:ns:patroni","kubernetes.io":{{"pod":{{"uid":"{}"}}}},"exp":{}}})",
      pod, expiry));
  std::erase(claims, '=');
  return fmt::format("head.{}.signature{}", claims, serial);
}

TEST(Tokens, AnEarlierOneCountsOnlyOnTheApiServersWord) {
  using Standing = gate::Tokens::Standing;
  const test::Folder folder;
  const auto header = [](const std::string& token) { return "Bearer " + token; };
  const auto earlier = header(token_of("a", 1));
  folder.write("token", token_of("a", 2) + "\n");
  kube::Token file(folder.path / "token");
  gate::Tokens tokens(file);
  EXPECT_EQ(tokens.standing(header(token_of("a", 2))), Standing::accepted);
  EXPECT_EQ(tokens.standing(""), Standing::foreign);
  tokens.answered(header(token_of("b", 1)), 200);
  EXPECT_EQ(tokens.standing(header(token_of("b", 1))), Standing::foreign);
  EXPECT_THAT(tokens.in_doubt(), testing::IsEmpty());

  tokens.answered(earlier, 429);
  EXPECT_EQ(tokens.standing(earlier), Standing::unproved);
  tokens.answered(earlier, 200);
  EXPECT_EQ(tokens.standing(earlier), Standing::accepted);
  EXPECT_THAT(tokens.in_doubt(), testing::ElementsAre(earlier));
  tokens.answered(earlier, 401);
  EXPECT_EQ(tokens.standing(earlier), Standing::unproved);

  const auto expired = token_of("a", 3, 1);
  folder.write("token", expired);
  EXPECT_EQ(tokens.standing(header(expired)), Standing::accepted) << "this node's clock may be wrong";
  EXPECT_THAT(tokens.in_doubt(), testing::Contains(header(expired)));
  folder.write("token", "");
  EXPECT_EQ(file.authorization(), header(expired));
}

bool completes_a_handshake(const net::Issued& keys) {
  const auto server_tls = or_fail(net::TlsContext::server(keys.server));
  const auto client_tls = or_fail(net::TlsContext::client({.ca = keys.ca}));
  const net::openssl::Session server(SSL_new(server_tls.native()));
  const net::openssl::Session client(SSL_new(client_tls.native()));
  BIO* one = nullptr;
  BIO* other = nullptr;
  BIO_new_bio_pair(&one, 0, &other, 0);
  SSL_set_bio(server.get(), one, one);
  SSL_set_bio(client.get(), other, other);
  SSL_set1_host(client.get(), "kubernetes");
  SSL_connect(client.get());
  SSL_accept(server.get());
  return SSL_connect(client.get()) == 1 && SSL_accept(server.get()) == 1;
}

TEST(Keys, NoSingleDamagedCharacterLeavesAGateThatPatroniWouldReject) {
  const test::Folder state;
  ASSERT_TRUE(load_or_make_keys(state.path, "127.0.0.1"));
  const auto whole = state.read("gate-127.0.0.1.pem");
  testing::internal::CaptureStderr();
  for (std::size_t at = 0; at < whole.size(); at += 7) {
    auto damaged = whole;
    damaged[at] = damaged[at] == 'A' ? 'g' : 'A';
    state.write("gate-127.0.0.1.pem", damaged);
    EXPECT_TRUE(completes_a_handshake(load_or_make_keys(state.path, "127.0.0.1")->gate)) << at;
  }
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::HasSubstr("discarding the damaged file"));
}

TEST(Keys, SurviveARestartAndStayPrivate) {
  const test::Folder state;
  const auto first = *load_or_make_keys(state.path, "::1");
  const auto second = *load_or_make_keys(state.path, "::1");
  EXPECT_EQ(second.gate.ca, first.gate.ca);
  EXPECT_EQ(net::fingerprint(second.gate.server), net::fingerprint(first.gate.server));
  EXPECT_EQ(net::fingerprint(second.peer), net::fingerprint(first.peer));
  for (const auto& file : fs::directory_iterator(state.path)) {
    EXPECT_EQ(file.status().permissions(), fs::perms::owner_read | fs::perms::owner_write) << file;
  }
}

TEST(Keys, ADamagedFileIsReplaced) {
  const test::Folder state;
  const auto first = *load_or_make_keys(state.path, "127.0.0.1");
  state.write("peer.pem", state.read("peer.pem").substr(0, 700));
  const auto second = *load_or_make_keys(state.path, "127.0.0.1");
  EXPECT_NE(net::fingerprint(second.peer), net::fingerprint(first.peer));
  EXPECT_TRUE(net::TlsContext::pinned(second.peer));
}

class Trust : public testing::Test {
 protected:
  static std::string new_ca() { return net::issue_server_identity("test", {"kubernetes"})->ca; }

  Trust() {
    account.write("token", "one");
    account.write("ca.crt", cluster_ca);
  }

  test::Folder account;
  test::Folder trust;
  std::string cluster_ca = new_ca();
  std::string gate_ca = new_ca();
  TrustDir dir{trust.path, account.path, gate_ca};
};

TEST_F(Trust, FollowsRotationOfTheTokenAndTheCa) {
  EXPECT_EQ(dir.sync(), (TrustDir::State{true, true}));
  EXPECT_EQ(trust.read("ca.crt"), cluster_ca + gate_ca);

  const auto next_ca = new_ca();
  account.write("token", "two");
  account.write("ca.crt", next_ca);
  EXPECT_EQ(trust.read("token"), "two");
  dir.sync();
  EXPECT_EQ(trust.read("ca.crt"), next_ca + gate_ca);
}

TEST_F(Trust, LinksEveryOtherFileForAsLongAsItIsThere) {
  account.write("namespace", "db");
  account.write("..data", "the kubelet's");
  trust.write("mine", "kept");
  dir.sync();
  account.write("service-ca.crt", "OpenShift's");
  dir.sync();
  EXPECT_EQ(trust.read("namespace"), "db");
  EXPECT_EQ(trust.read("service-ca.crt"), "OpenShift's");
  EXPECT_FALSE(fs::is_symlink(trust.path / "..data"));

  fs::remove(account.path / "service-ca.crt");
  EXPECT_EQ(dir.sync(), (TrustDir::State{true, true}));
  EXPECT_FALSE(fs::is_symlink(trust.path / "service-ca.crt"));
  EXPECT_EQ(trust.read("mine"), "kept");
}

TEST_F(Trust, KeepsTheLastGoodCa) {
  dir.sync();
  account.write("ca.crt", cluster_ca.substr(0, 200));
  EXPECT_EQ(dir.sync(), (TrustDir::State{true, true}));
  EXPECT_EQ(trust.read("ca.crt"), cluster_ca + gate_ca);
}

TEST_F(Trust, WithoutABundleGivesPatroniWhatItWouldHaveHad) {
  account.write("ca.crt", "unreadable");
  EXPECT_EQ(dir.sync(), (TrustDir::State{.usable = true, .trusts_gate = false}));
  EXPECT_EQ(trust.read("ca.crt"), "unreadable");

  account.write("ca.crt", cluster_ca);
  EXPECT_EQ(dir.sync(), (TrustDir::State{true, true}));
  EXPECT_EQ(account.read("ca.crt"), cluster_ca) << "the bundle replaces the symlink, not its target";
}

}  // namespace
}  // namespace hush::supervisor
