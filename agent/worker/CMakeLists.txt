hush_library(worker
  SOURCES agent.cpp bypass.cpp own_pod.cpp scrape.cpp worker.cpp
  USES hush_gate hush_probe hush_publish)
