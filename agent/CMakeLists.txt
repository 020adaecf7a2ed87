# Each folder depends only on folders above it.
add_subdirectory(core)
add_subdirectory(os)
add_subdirectory(net)
add_subdirectory(kube)
add_subdirectory(inject)
add_subdirectory(webhook)

add_subdirectory(cli)
