hush_library(core
  SOURCES absorb.cpp lag.cpp members.cpp patch.cpp pod.cpp sample.cpp settings.cpp status.cpp text.cpp throttle.cpp
          timing.cpp units.cpp version.cpp
  USES Boost::json fmt::fmt simdjson::simdjson)
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS HUSH_VERSION="${PROJECT_VERSION}")
