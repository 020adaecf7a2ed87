set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS presets.yaml)
file(READ presets.yaml presets_text)
configure_file(presets_text.hpp.in generated/inject/presets_text.hpp @ONLY)

hush_library(inject
  SOURCES address.cpp config.cpp container.cpp fields.cpp inject.cpp manifests.cpp plan.cpp preset.cpp
          read_documents.cpp resources.cpp route.cpp scalar.cpp settings.cpp sidecar.cpp sources.cpp
          write_documents.cpp yaml_parser.cpp
  USES hush_core Boost::json yaml-cpp)
target_include_directories(hush_inject PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
