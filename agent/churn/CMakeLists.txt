find_package(ZLIB REQUIRED)

hush_library(churn
  SOURCES diff.cpp history.cpp path.cpp patterns.cpp report.cpp snapshot.cpp tracker.cpp watch.cpp write.cpp writer.cpp
  USES hush_session ZLIB::ZLIB)
