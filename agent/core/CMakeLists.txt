hush_library(core
  SOURCES text.cpp units.cpp version.cpp
  USES Boost::headers fmt::fmt simdjson::simdjson)
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS HUSH_VERSION="${PROJECT_VERSION}")
