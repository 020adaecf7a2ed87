hush_library(webhook
  SOURCES certificate.cpp json_patch.cpp review.cpp server.cpp
  USES hush_inject hush_kube ${PROMETHEUS_CORE_LIBRARY})
