#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#include <gmock/gmock.h>

#include "base/json.hpp"
#include "tools/kubeconfig/access.hpp"
#include "tools/kubeconfig/plugin.hpp"
#include "tools/kubeconfig/proxy.hpp"

namespace hush::kubeconfig {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::Not;

class Kubeconfig : public testing::Test {
 protected:
  void SetUp() override {
    std::string name = fs::temp_directory_path() / "kubeconfig-test-XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    folder_ = name;
    choice_.service_account_dir = folder_ / "account";
  }
  void TearDown() override { fs::remove_all(folder_); }

  std::string save(const std::string& name, const std::string& text) {
    fs::create_directories((folder_ / name).parent_path());
    std::ofstream(folder_ / name) << text;
    return folder_ / name;
  }

  static std::string config(const std::string& cluster, const std::string& user) {
    return "current-context: c\ncontexts: [{name: c, context: {cluster: k, user: u}}]\n"
           "clusters: [{name: k, cluster: {" +
           cluster + "}}]\nusers: [{name: u, user: {" + user + "}}]\n";
  }

  Result<Access> access_by(const std::string& text) {
    choice_.kubeconfig = save("config", text);
    return find_access(choice_, {});
  }

  fs::path folder_;
  Choice choice_;
};

TEST_F(Kubeconfig, TheFirstFileWinsAndPathsStartFromTheirOwnFile) {
  save("two/ca.pem", "the CA");
  const auto one =
      save("one/config",
           "current-context: c\ncontexts: [{name: c, context: {cluster: k, user: u, namespace: db}}]");
  const auto two =
      save("two/config",
           config("server: 'https://api.test:6443/k8s/c-1', certificate-authority: ca.pem", "token: t"));
  const auto access =
      find_access(choice_, {{"KUBECONFIG", one + "::/missing:" + save("empty", "") + ":" + two}});
  ASSERT_TRUE(access) << access.error().message;
  EXPECT_EQ(access->default_namespace, "db");
  EXPECT_EQ(access->server.path, "/k8s/c-1");
  EXPECT_EQ(access->trust.ca, "the CA");
  EXPECT_EQ(access->token, "t");
}

TEST_F(Kubeconfig, TheHomeFolderComesBeforeThePodsServiceAccount) {
  save("account/token", "t");
  save("account/ca.crt", "the CA");
  save("account/namespace", "db\n");
  const Environment environment{
      {"HOME", folder_}, {"KUBERNETES_SERVICE_HOST", "::1"}, {"KUBERNETES_SERVICE_PORT", "443"}};
  EXPECT_EQ(find_access(choice_, environment)->server.address.host, "::1");
  EXPECT_EQ(find_access(choice_, environment)->default_namespace, "db");
  save(".kube/config", "\xEF\xBB\xBF# saved on Windows\r\n" + config("server: https://api.test", ""));
  EXPECT_EQ(find_access(choice_, environment)->server.address.host, "api.test");
}

TEST_F(Kubeconfig, CredentialsAreNeverSentInTheClear) {
  EXPECT_EQ(access_by(config("server: 'http://127.0.0.1:8001'", "token: t"))->token, "");
}

TEST_F(Kubeconfig, AServerWithNoSchemeGetsTlsWhereThereIsSomethingToProtect) {
  EXPECT_TRUE(access_by(config("server: 'api.test:6443'", "token: t"))->server.tls);
  EXPECT_TRUE(access_by(config("server: 'localhost:6443', insecure-skip-tls-verify: true", ""))->server.tls);
  EXPECT_FALSE(access_by(config("server: 'localhost:8001'", "token: t"))->server.tls);
}

TEST_F(Kubeconfig, EachMistakeIsNamed) {
  const std::string server = "server: https://api.test";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "no context is defined in " + folder_.string()},
      {"contexts: [{name: a}, {name: b}]", "pass --context with one of a and b"},
      {"current-context: gone", "no context \"gone\""},
      {"kind: Pod", "is not a kubeconfig"},
      {"a: [", "is not a kubeconfig"},
      {"current-context: c\ncontexts: [{name: c, context: {cluster: k}}]",
       "cluster \"k\" in the kubeconfig: it is not defined"},
      {config("", ""), "server: "},
      {config(server + ", certificate-authority-data: '!'", ""), "certificate-authority-data is not base64"},
      {config(server + ", proxy-url: 'socks4://proxy.test'", ""), "use http, https or socks5"},
      {config(server, "client-key: nowhere.pem"), "nowhere.pem"},
      {config(server, "as-groups: [dba]"), "needs a user too"},
      {config(server, "as: 1000"), "put it in quotes"},
      {config(server, R"(as: "a\r\nb")"), "control character"},
      {config(server, "auth-provider: {name: gcp}"), "exec plugin"},
  };
  for (const auto& [text, message] : cases) {
    const auto access = access_by(text);
    ASSERT_FALSE(access) << text;
    EXPECT_THAT(access.error().message, HasSubstr(message));
  }
}

TEST_F(Kubeconfig, APluginGetsItsArgumentsVariablesAndCluster) {
  const auto script = save("bin/login", R"(#!/bin/sh
printf %s "$KUBERNETES_EXEC_INFO" >"$0.info"
printf '{"status": {"token": "%s %s %s", "expirationTimestamp": "1970-01-01T00:01:00Z"}}' "$1" "$OURS" "$THEIRS")");
  fs::permissions(script, fs::perms::owner_all);
  const auto access =
      access_by(config("server: https://api.test",
                       "exec: {command: bin/login, args: [a b], apiVersion: v, "
                       "interactiveMode: Never, provideClusterInfo: true, env: [{name: THEIRS, value: c}]}"));
  const auto credential = run_plugin(access->plugin.value(), {{"OURS", "o"}, {"THEIRS", "overridden"}});
  ASSERT_TRUE(credential) << credential.error().message;
  EXPECT_EQ(credential->token, "a b o c");
  EXPECT_EQ(credential->expiry, wall_time(60));
  std::string info;
  std::getline(std::ifstream(script + ".info"), info);
  EXPECT_THAT(info, HasSubstr(R"("interactive":false,"cluster":{"server":"https://api.test"})"));
}

TEST(Plugin, FailuresSayWhatToDoAndQuoteNoOutput) {
  const auto failure = [](const std::string& script) {
    return run_plugin({.command = "/bin/sh", .arguments = {"-c", script}}, {}).error().message;
  };
  EXPECT_THAT(failure("exit 1"), HasSubstr("log in again"));
  EXPECT_THAT(failure("echo hunter2"), AllOf(HasSubstr("no ExecCredential"), Not(HasSubstr("hunter2"))));
  EXPECT_THAT(failure("printf %2000000s ''"), HasSubstr("far more"));
  EXPECT_THAT(run_plugin({.command = "/missing/login", .install_hint = "Get it\nhere"}, {}).error().message,
              HasSubstr("is not installed; Get it here"));
}

TEST(Proxy, SocksHasItsOwnDefaultPort) {
  const auto port = [](const char* url) {
    return find_proxy(*net::parse_url("api.test"), url, {}).value()->url.address.port;
  };
  EXPECT_EQ(port("socks5://me:80@proxy.test"), 1080);
  EXPECT_EQ(port("socks5h://proxy.test:80"), 80);
}

TEST(Proxy, FollowsTheUsualVariables) {
  const auto proxied = [](const std::string& server, const std::string& exceptions) {
    const Environment environment{{"https_proxy", "proxy.test:3128"}, {"NO_PROXY", exceptions}};
    return find_proxy(*net::parse_url(server), "", environment)->has_value();
  };
  EXPECT_TRUE(proxied("api.corp.test", ""));
  EXPECT_TRUE(proxied("api.corp.test", "orp.test,corp.test:8443,.api.corp.test"));
  EXPECT_TRUE(proxied("192.0.2.130", "192.0.2.0/25,2.130"));
  EXPECT_FALSE(proxied("127.0.0.1", ""));
  EXPECT_FALSE(proxied("api.corp.test", "*"));
  EXPECT_FALSE(proxied("api.corp.test", "other.test, Corp.test"));
  EXPECT_FALSE(proxied("api.corp.test", "*.corp.test:443"));
  EXPECT_FALSE(proxied("192.0.2.130", "192.0.2.128/25"));
  EXPECT_FALSE(proxied("[2001:db8::1]", "2001:db8::/32"));
}

}  // namespace
}  // namespace hush::kubeconfig
