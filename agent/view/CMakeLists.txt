hush_library(view
  SOURCES view.cpp
  USES Boost::json)
