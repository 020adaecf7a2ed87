find_package(GTest REQUIRED)
include(GoogleTest)

add_subdirectory(unit)
add_subdirectory(fuzz)

# These need root and the lab's parts: `make test` installs them. Without either they fail.
function(hush_lab_test name label)
  add_test(NAME ${name} COMMAND ${PROJECT_SOURCE_DIR}/.lab/venv/bin/pytest ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES
    LABELS ${label} RUN_SERIAL ON TIMEOUT 5400 ENVIRONMENT HUSH_BINARY=$<TARGET_FILE:patroni-hush>)
endfunction()

hush_lab_test(Lab lab)
hush_lab_test(LabSanitized lab-sanitized test/e2e/agent/test_sanitized.py)
hush_lab_test(LabFaults lab-faults test/e2e/faults test/e2e/stories -m "slow or not slow" -v)
