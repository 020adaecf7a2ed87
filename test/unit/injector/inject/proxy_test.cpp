#include "injector/inject/proxy.hpp"

#include "support/injection.hpp"

namespace hush::inject {
namespace {

TEST(Proxy, IsNotUsedForTheGate) {
  const Pairs cases = {
      {"env: []", "[]"},
      {"env: [{name: NO_PROXY, value: .svc}]", "[{name: NO_PROXY, value: '.svc,kubernetes'}]"},
      {"env: [{name: no_proxy, value: kubernetes.default}, {name: NO_PROXY, value: 'a, kubernetes'}]",
       "[{name: no_proxy, value: 'kubernetes.default,kubernetes'}, {name: NO_PROXY, value: 'a, "
       "kubernetes'}]"},
      {"env: [{name: no_proxy, value: '*'}]", "[{name: no_proxy, value: '*'}]"},
      {"env: [{name: https_proxy, value: p}]",
       "[{name: https_proxy, value: p}, {name: NO_PROXY, value: kubernetes}, {name: no_proxy, value: "
       "kubernetes}]"},
      // Go would no longer read the second list if the first were filled.
      {"env: [{name: HTTPS_PROXY, value: p}, {name: NO_PROXY}, {name: no_proxy, value: a}]",
       "[{name: HTTPS_PROXY, value: p}, {name: NO_PROXY}, {name: no_proxy, value: 'a,kubernetes'}]"},
      {"env: [{name: NO_PROXY, valueFrom: {configMapKeyRef: {}}}, {name: LATER}]",
       "[{name: HUSH_GIVEN_NO_PROXY, valueFrom: {configMapKeyRef: {}}}, "
       "{name: NO_PROXY, value: '$(HUSH_GIVEN_NO_PROXY),kubernetes'}, {name: LATER}]"},
      {"envFrom: [{configMapRef: {}}]",
       "[{name: NO_PROXY, value: '$(NO_PROXY),$(no_proxy),kubernetes'}, "
       "{name: no_proxy, value: '$(no_proxy),$(NO_PROXY),kubernetes'}]"},
      {"envFrom: [{prefix: PATRONI_, secretRef: {}}]", "[]"},
  };
  for (const auto& [given, expected] : cases) {
    json::value container = yaml(given);
    for (int call = 1; call <= 2; ++call) {
      exempt_gate_from_proxy(container);
      EXPECT_EQ(container.at("env"), yaml(expected)) << given << ", call " << call;
    }
  }
}

}  // namespace
}  // namespace hush::inject
