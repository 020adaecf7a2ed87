hush_library(kube
  SOURCES client.cpp watch.cpp
  USES hush_net)
