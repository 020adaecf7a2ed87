if(POLICY CMP0167)
  cmake_policy(SET CMP0167 NEW)  # Boost's own CMake package
endif()
set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.81 REQUIRED COMPONENTS json url)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(PostgreSQL REQUIRED)
find_package(Protobuf REQUIRED)
find_package(simdjson REQUIRED)
find_package(spdlog REQUIRED)
find_package(Threads REQUIRED)
find_package(tl-expected REQUIRED)

if(HUSH_STATIC_LIBRARIES)
  hush_use_archive(fmt::fmt fmt)
  hush_use_archive(simdjson::simdjson simdjson)
  hush_use_archive(spdlog::spdlog spdlog)
endif()

# Debian ships no CMake package for libyaml.
find_library(LIBYAML_LIBRARY yaml REQUIRED)

# prometheus-cpp's CMake package also demands the web server and libcurl, which are not used.
find_library(PROMETHEUS_CORE_LIBRARY prometheus-cpp-core REQUIRED)
