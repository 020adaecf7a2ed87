set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

if(NOT HUSH_COROUTINES_WORK)
  try_run(status compiled SOURCES ${CMAKE_CURRENT_LIST_DIR}/coroutine_check.cpp NO_CACHE COMPILE_OUTPUT_VARIABLE output)
  set(compiler "${CMAKE_CXX_COMPILER} (${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION})")
  set(remedy "Install clang-19, remove ${PROJECT_BINARY_DIR}, and configure again with CXX=clang++-19.")
  if(NOT compiled)
    message(FATAL_ERROR "${compiler} cannot build C++20 coroutines. ${remedy}\n${output}")
  elseif(NOT status EQUAL 0)
    message(FATAL_ERROR "${compiler} miscompiles coroutines: it fails cmake/coroutine_check.cpp. ${remedy}")
  endif()
  set(HUSH_COROUTINES_WORK ON CACHE INTERNAL "")
endif()

# The agent waits far more than it computes, and every database pod maps its code.
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE MinSizeRel CACHE STRING "Build type" FORCE)
endif()

find_program(CCACHE ccache)
if(CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

add_compile_options(-fstack-protector-strong -fno-plt -ffunction-sections -fdata-sections)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_link_options(LINKER:--gc-sections,--as-needed,-z,relro,-z,now)
if(HUSH_SANITIZE)
  add_compile_options(-fsanitize=${HUSH_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${HUSH_SANITIZE})
endif()

add_library(hush_options INTERFACE)
target_include_directories(hush_options INTERFACE ${PROJECT_SOURCE_DIR}/agent)
target_compile_options(hush_options INTERFACE
  -Wall -Wextra -Wpedantic -Wconversion -Wnon-virtual-dtor -Wno-missing-field-initializers
  # GCC reports these inside std::string and std::optional, wrongly, once it optimises.
  $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-maybe-uninitialized>
  # GCC takes the sources that a unit includes for headers.
  $<$<AND:$<CXX_COMPILER_ID:GNU>,$<BOOL:${CMAKE_UNITY_BUILD}>>:-Wno-subobject-linkage>
  $<$<BOOL:${HUSH_WERROR}>:-Werror>)

# hush_library(sidecar/gate USES hush_net) makes the library hush_gate from the sources in that folder.
function(hush_library folder)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "USES")
  cmake_path(GET folder FILENAME name)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/agent/${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(hush_${name} STATIC ${sources})
  target_link_libraries(hush_${name} PUBLIC hush_options ${ARG_USES})
endfunction()
