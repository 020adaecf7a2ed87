hush_library(session
  SOURCES discovery.cpp follower.cpp session.cpp
  USES hush_kube hush_kubeconfig)
