hush_library(cli USES CLI11::CLI11 hush_doctor hush_rollout hush_status hush_supervisor hush_webhook)

add_executable(patroni-hush main.cpp)
target_link_libraries(patroni-hush PRIVATE hush_cli)
set_target_properties(patroni-hush PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(HUSH_STATIC_LIBRARIES)
  target_sources(patroni-hush PRIVATE standalone/runtime.cpp)
  # scripts/dist/package.sh reads from that list which libraries are inside.
  target_link_options(patroni-hush PRIVATE LINKER:--strip-all,--why-extract=${PROJECT_BINARY_DIR}/linked.txt)
  # Scanners look for the text that this function returns.
  target_link_options(patroni-hush PRIVATE LINKER:--undefined=OpenSSL_version)
endif()

# Under these names, kubectl finds the program as the plugin `kubectl hush` and as that plugin's completion.
foreach(name kubectl-hush kubectl_complete-hush)
  file(CREATE_LINK patroni-hush ${PROJECT_BINARY_DIR}/${name} SYMBOLIC)
  install(FILES ${PROJECT_BINARY_DIR}/${name} TYPE BIN)
endforeach()
