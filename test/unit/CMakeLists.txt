# hush_test(sidecar/rules USES hush_rules) makes rules_test from the files in that folder.
function(hush_test folder)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "USES")
  cmake_path(GET folder FILENAME name)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/test/unit/${folder}/*.cpp)
  add_library(${name}_test_objects OBJECT ${sources})
  target_include_directories(${name}_test_objects PRIVATE ${PROJECT_SOURCE_DIR}/test/unit)
  target_compile_options(${name}_test_objects PRIVATE -O0)  # they take far longer to compile than to run
  target_link_libraries(${name}_test_objects PUBLIC ${ARG_USES} GTest::gmock GTest::gtest_main)
  add_executable(${name}_test)
  target_link_libraries(${name}_test PRIVATE ${name}_test_objects)
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES LABELS unit TIMEOUT 300)
endfunction()

hush_test(base USES hush_documents)
hush_test(net USES hush_net)
add_subdirectory(sidecar)
add_subdirectory(injector)
add_subdirectory(tools)
