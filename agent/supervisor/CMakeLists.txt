hush_library(supervisor
  SOURCES child.cpp keys.cpp relay.cpp supervisor.cpp thaw.cpp trust_dir.cpp
  USES hush_worker)
