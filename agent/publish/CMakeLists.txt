hush_library(publish
  SOURCES object.cpp publisher.cpp
  USES hush_kube hush_member_status_proto hush_metrics)
