# The program, libunspool, and what goes with them into an installation and a .deb.
install(TARGETS unspool)

if(NOT CMAKE_CROSSCOMPILING AND NOT UNSPOOL_SANITIZE)
  find_program(PYTHON python3 REQUIRED)
  set(share ${PROJECT_BINARY_DIR}/share)
  add_custom_command(OUTPUT ${share}/unspool.1 ${share}/unspool.bash ${share}/_unspool
    COMMAND ${PYTHON} ${PROJECT_SOURCE_DIR}/packaging/generate.py $<TARGET_FILE:unspool> ${share}
    DEPENDS unspool packaging/generate.py packaging/unspool.1.in)
  add_custom_target(manual ALL DEPENDS ${share}/unspool.1)
  install(FILES ${share}/unspool.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES ${share}/unspool.bash RENAME unspool
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  install(FILES ${share}/_unspool DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
endif()
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})

if(UNSPOOL_STATIC)
  return()
endif()

set(version_script ${PROJECT_SOURCE_DIR}/packaging/unspool.map)
add_library(library SHARED $<TARGET_OBJECTS:core_objects> $<TARGET_OBJECTS:library_objects>)
target_link_libraries(library PRIVATE unspool_dependencies)
target_link_options(library PRIVATE LINKER:--version-script=${version_script})
target_include_directories(library INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(library PROPERTIES OUTPUT_NAME unspool EXPORT_NAME unspool SOVERSION 0 VERSION ${PROJECT_VERSION}
                      LINK_DEPENDS ${version_script})
set_target_properties(internal PROPERTIES OUTPUT_NAME unspool)
install(TARGETS library EXPORT unspool-targets)
install(TARGETS internal)
install(DIRECTORY include/unspool TYPE INCLUDE)

file(RELATIVE_PATH PREFIX_FROM_PKGCONFIG /prefix/${CMAKE_INSTALL_LIBDIR}/pkgconfig /prefix)
list(JOIN PACKAGES_LDFLAGS " " PRIVATE_LIBRARIES)
string(APPEND PRIVATE_LIBRARIES " -liberty -lm -ldl -pthread")
configure_file(packaging/unspool.pc.in unspool.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/unspool.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(unspool-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT unspool-targets NAMESPACE unspool:: FILE unspool-config.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/unspool)
install(FILES ${PROJECT_BINARY_DIR}/unspool-config-version.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/unspool)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The unspool maintainers")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libcurl4 | libcurl4t64, libarchive13 | libarchive13t64, libdebuginfod1 | libdebuginfod1t64, libtraceevent1")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libc6-dbg)
include(CPack)
