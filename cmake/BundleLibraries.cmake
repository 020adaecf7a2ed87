# CPack runs this once the files of a package are in place.
if(NOT CPACK_GENERATOR STREQUAL "TGZ")
  return()
endif()

set(root ${CPACK_TEMPORARY_DIRECTORY})
# The C and C++ runtimes must be the system's own.
file(GET_RUNTIME_DEPENDENCIES
  EXECUTABLES ${root}/bin/patroni-hush
  RESOLVED_DEPENDENCIES_VAR libraries
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\\+\\+)\\.so")
file(INSTALL ${libraries} DESTINATION ${root}/lib/patroni-hush FOLLOW_SYMLINK_CHAIN)

foreach(library IN LISTS libraries)
  file(REAL_PATH ${library} file)
  cmake_path(GET file FILENAME name)
  execute_process(COMMAND dpkg-query --search "*-linux-gnu/${name}" OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX MATCH "^[^:]+" package "${owner}")
  if(EXISTS /usr/share/doc/${package}/copyright)
    file(INSTALL /usr/share/doc/${package}/copyright DESTINATION ${root}/share/doc/${package})
  endif()
endforeach()
