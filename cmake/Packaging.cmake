# `cpack` in the build folder makes a .deb and a tarball.
set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The patroni-hush authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Stops Patroni from rewriting its Kubernetes pods every ten seconds")
set(CPACK_PACKAGE_DESCRIPTION "The sidecar, its injector, and the commands that measure and diagnose pod churn.")
set(CPACK_PACKAGE_FILE_NAME ${PROJECT_NAME}-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CHECKSUM SHA256)
set(CPACK_STRIP_FILES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)

# The .deb depends on Debian 12's libraries. The tarball is for any other system, so it carries its own.
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/BundleLibraries.cmake)
set_target_properties(patroni-hush PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/patroni-hush")
# Unlike a RUNPATH, an RPATH also counts for the libraries' own dependencies.
target_link_options(patroni-hush PRIVATE LINKER:--disable-new-dtags)

include(CPack)
