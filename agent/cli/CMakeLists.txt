hush_library(cli
  SOURCES
    agent_command.cpp
    command.cpp
    inject_command.cpp
    webhook_command.cpp
  USES
    CLI11::CLI11
    hush_kube
    hush_supervisor
    hush_webhook
)

add_executable(patroni-hush main.cpp)
target_link_libraries(patroni-hush PRIVATE hush_cli)
set_target_properties(patroni-hush PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
