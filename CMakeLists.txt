cmake_minimum_required(VERSION 3.25)
include(cmake/DefaultCompiler.cmake)
project(patroni-hush VERSION 0.4.0 LANGUAGES CXX)

option(HUSH_WERROR "Treat compiler warnings as errors" ON)
# Most of a file's compile time goes to Boost's and GoogleTest's headers, which a folder then reads once.
option(CMAKE_UNITY_BUILD "Compile each folder as one unit" ON)
set(HUSH_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
set(HUSH_STATIC_LIBRARIES "" CACHE PATH "Link statically, with the libraries in this folder. `make dist` sets it.")

include(CTest)
include(GNUInstallDirs)
include(cmake/Compiler.cmake)
if(HUSH_STATIC_LIBRARIES)
  include(cmake/Static.cmake)
endif()
include(cmake/Dependencies.cmake)

add_subdirectory(proto)
add_subdirectory(agent)
if(BUILD_TESTING)
  add_subdirectory(test)
endif()

install(TARGETS patroni-hush)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
