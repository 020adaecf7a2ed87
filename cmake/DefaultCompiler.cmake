# Before project(): prefers Clang, because Debian 12's GCC fails the check in Compiler.cmake.
if(NOT DEFINED CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
  find_program(clang NAMES clang++-19 clang++ NO_CACHE)
  if(clang)
    set(CMAKE_CXX_COMPILER ${clang})
  endif()
endif()
