#include <gmock/gmock.h>

#include "kube/token.hpp"
#include "sidecar/supervisor/keys.hpp"
#include "sidecar/supervisor/trust_dir.hpp"
#include "support/folder.hpp"

namespace hush::supervisor {
namespace {

namespace fs = std::filesystem;

TEST(Token, ThePreviousOneCountsForAWhile) {
  const test::Folder folder;
  folder.write("token", "one\n");
  kube::Token token(folder.path / "token");
  const auto now = Clock::now();
  EXPECT_TRUE(token.is_own("Bearer one", now));
  EXPECT_FALSE(token.is_own("", now));

  folder.write("token", "two");
  EXPECT_TRUE(token.is_own("Bearer two", now));
  EXPECT_TRUE(token.is_own("Bearer one", now + 1min));
  EXPECT_FALSE(token.is_own("Bearer one", now + 1h));

  folder.write("token", "");
  EXPECT_EQ(token.authorization(), "Bearer two");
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
