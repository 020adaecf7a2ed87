find_library(RAPIDCHECK_LIBRARY rapidcheck REQUIRED)

add_library(fuzz_targets STATIC targets.cpp)
target_link_libraries(fuzz_targets PUBLIC hush_churn hush_kubeconfig hush_snapshot hush_supervisor hush_webhook)

# The seed is fixed, so that a run can be repeated. The fuzzer is there to explore.
add_executable(properties_test properties_test.cpp)
target_compile_options(properties_test PRIVATE -O0)
target_compile_definitions(properties_test PRIVATE HUSH_FUZZ_SEEDS="${CMAKE_CURRENT_SOURCE_DIR}/seeds")
target_link_libraries(properties_test PRIVATE fuzz_targets GTest::gtest_main ${RAPIDCHECK_LIBRARY})
add_test(NAME Properties COMMAND properties_test)
set_tests_properties(Properties PROPERTIES LABELS unit ENVIRONMENT "RC_PARAMS=seed=1 max_success=2000")

add_library(fuzzer_entry OBJECT fuzzer.cpp)
target_link_libraries(fuzzer_entry PUBLIC fuzz_targets)
if(NOT HUSH_SANITIZE MATCHES "fuzzer-no-link")
  return()
endif()

add_executable(fuzzer)
target_link_libraries(fuzzer PRIVATE fuzzer_entry)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
file(GLOB seeds CONFIGURE_DEPENDS seeds/*)
# The short run is to be repeatable, so it takes no hints from compared values: some are addresses.
foreach(seed IN LISTS seeds)
  cmake_path(GET seed FILENAME name)
  foreach(length "Fuzz;fuzz;-runs=5000;-seed=1;-use_cmp=0" "FuzzLong;fuzz-long;-max_total_time=60")
    list(POP_FRONT length prefix label)
    add_test(NAME ${prefix}.${name} COMMAND fuzzer -seed_inputs=${seed} -max_len=4096 -timeout=60 ${length})
    set_tests_properties(${prefix}.${name} PROPERTIES LABELS ${label} ENVIRONMENT HUSH_FUZZ_TARGET=${name})
  endforeach()
endforeach()
