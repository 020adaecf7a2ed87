hush_library(kube
  SOURCES client.cpp token.cpp upstream.cpp watch.cpp
  USES hush_net)
