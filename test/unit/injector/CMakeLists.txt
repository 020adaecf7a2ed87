hush_test(injector/inject USES hush_inject)
target_compile_definitions(inject_test_objects PRIVATE HUSH_TEST_PODS="${PROJECT_SOURCE_DIR}/test/pods")
hush_test(injector/webhook USES hush_webhook)
