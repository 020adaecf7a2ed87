find_package(ZLIB REQUIRED)

hush_library(tools/terminal USES hush_base)
hush_library(tools/kubeconfig USES hush_documents hush_net hush_terminal)
hush_library(tools/cluster USES hush_kube hush_kubeconfig)
hush_library(tools/churn USES hush_cluster hush_rules ZLIB::ZLIB)
hush_library(tools/status USES hush_cluster hush_member_status_proto)
hush_library(tools/doctor USES hush_churn hush_inject hush_status)
hush_library(tools/rollout USES hush_inject hush_status)
