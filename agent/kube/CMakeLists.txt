hush_library(kube USES hush_net)
