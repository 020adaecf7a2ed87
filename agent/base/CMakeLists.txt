hush_library(base USES Boost::json fmt::fmt OpenSSL::Crypto simdjson::simdjson spdlog::spdlog tl::expected)
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS HUSH_VERSION="${PROJECT_VERSION}")

hush_library(base/documents USES hush_base ${LIBYAML_LIBRARY})
