set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS inject/presets.yaml)
file(READ inject/presets.yaml presets_text)
configure_file(inject/presets_text.hpp.in generated/injector/inject/presets_text.hpp @ONLY)

hush_library(injector/inject USES hush_documents hush_settings)
target_include_directories(hush_inject PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
hush_library(injector/webhook USES hush_inject hush_kube ${PROMETHEUS_CORE_LIBRARY})
