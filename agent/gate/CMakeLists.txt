hush_library(gate
  SOURCES absorber.cpp gate.cpp route.cpp session.cpp
  USES hush_peers)
