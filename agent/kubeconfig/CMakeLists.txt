hush_library(kubeconfig
  SOURCES access.cpp files.cpp plugin.cpp proxy.cpp
  USES hush_inject hush_net hush_term hush_view)
