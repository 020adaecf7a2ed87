# Links every program statically and position-independent. HUSH_STATIC_LIBRARIES is the folder that
# scripts/dist/libraries.sh has filled. Only the link differs from the usual build, so the two share a compiler cache.
set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
set(CMAKE_SKIP_RPATH ON)
set(OPENSSL_USE_STATIC_LIBS ON)
set(PostgreSQL_LIBRARY ${HUSH_STATIC_LIBRARIES}/libpq.a CACHE FILEPATH "")
set(PROMETHEUS_CORE_LIBRARY ${HUSH_STATIC_LIBRARIES}/libprometheus-cpp-core.a CACHE FILEPATH "")
add_link_options(-static-pie -fuse-ld=lld LINKER:-z,pack-relative-relocs)

# For a CMake package that knows only the shared library.
function(hush_use_archive target name)
  get_target_property(configurations ${target} IMPORTED_CONFIGURATIONS)
  foreach(configuration IN LISTS configurations)
    set_property(TARGET ${target} PROPERTY IMPORTED_LOCATION_${configuration} ${HUSH_STATIC_LIBRARIES}/lib${name}.a)
  endforeach()
endfunction()
