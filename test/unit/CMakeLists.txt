find_package(GTest REQUIRED)
find_library(RAPIDCHECK_LIBRARY rapidcheck REQUIRED)
include(GoogleTest)

# hush_test(core USES hush_core) makes core_test from the files in the folder core.
function(hush_test name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "USES")
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_executable(${name}_test ${sources})
  target_include_directories(${name}_test PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_options(${name}_test PRIVATE -O0)  # they take far longer to compile than to run
  target_link_libraries(${name}_test PRIVATE ${ARG_USES} GTest::gmock GTest::gtest_main ${RAPIDCHECK_LIBRARY})
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES LABELS unit TIMEOUT 300)
endfunction()

hush_test(core USES hush_core)
hush_test(inject USES hush_inject hush_os)
target_compile_definitions(inject_test PRIVATE HUSH_TEST_PODS="${PROJECT_SOURCE_DIR}/test/pods")
hush_test(webhook USES hush_webhook)
