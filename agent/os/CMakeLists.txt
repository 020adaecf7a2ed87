hush_library(os
  SOURCES files.cpp log.cpp
  USES hush_core Boost::json spdlog::spdlog)
