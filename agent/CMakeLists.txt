# Each folder includes only from itself and from folders before it here. The build fails otherwise.
set(layers base net kube model settings sidecar injector tools cli)
# These also run on people's own machines, so they neither include nor link the sidecar's code or libpq.
set(portable ${layers})
list(REMOVE_ITEM portable sidecar cli)

foreach(layer IN LISTS layers)
  add_subdirectory(${layer})
endforeach()

add_custom_target(layers ALL VERBATIM
  COMMAND ${CMAKE_COMMAND} "-DLAYERS=${layers}" "-DPORTABLE=${portable}" -P ${PROJECT_SOURCE_DIR}/cmake/CheckLayers.cmake
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
add_dependencies(patroni-hush layers)

get_directory_property(forbidden DIRECTORY sidecar BUILDSYSTEM_TARGETS)
foreach(layer IN LISTS portable)
  get_directory_property(libraries DIRECTORY ${layer} BUILDSYSTEM_TARGETS)
  foreach(library IN LISTS libraries)
    get_target_property(uses ${library} LINK_LIBRARIES)
    foreach(used IN LISTS uses)
      if(used IN_LIST forbidden OR used MATCHES "PostgreSQL|libpq|^pq$")
        message(SEND_ERROR "${library} may not link ${used}: see agent/CMakeLists.txt")
      endif()
    endforeach()
  endforeach()
endforeach()
