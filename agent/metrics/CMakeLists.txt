hush_library(metrics
  SOURCES endpoint.cpp page.cpp
  USES hush_net ${PROMETHEUS_CORE_LIBRARY})
