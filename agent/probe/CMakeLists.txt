hush_library(probe
  SOURCES patroni.cpp postgres.cpp prober.cpp
  USES hush_mirror PostgreSQL::PostgreSQL)
