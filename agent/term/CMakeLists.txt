hush_library(term
  SOURCES human.cpp style.cpp table.cpp
  USES fmt::fmt hush_core)
