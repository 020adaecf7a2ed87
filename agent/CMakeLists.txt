# Each folder includes only from itself and from folders above it here. The build fails otherwise.
set(layers base net kube model settings sidecar injector tools cli)

foreach(layer IN LISTS layers)
  add_subdirectory(${layer})
endforeach()

add_custom_target(layers ALL VERBATIM
  COMMAND ${CMAKE_COMMAND} "-DLAYERS=${layers}" -P ${PROJECT_SOURCE_DIR}/cmake/CheckLayers.cmake
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
add_dependencies(patroni-hush layers)
