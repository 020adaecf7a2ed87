hush_library(mirror
  SOURCES feed.cpp mirror.cpp
  USES hush_kube hush_metrics)
