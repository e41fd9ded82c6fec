# libunspool-unwind: the part of the project that needs libc alone.
set(unwind_exports ${PROJECT_SOURCE_DIR}/src/unwind/libunspool-unwind.map)

add_library(unspool-unwind SHARED $<TARGET_OBJECTS:core_objects>)
target_link_options(unspool-unwind PRIVATE LINKER:--version-script=${unwind_exports})
set_target_properties(unspool-unwind PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
                      LINK_DEPENDS ${unwind_exports})

add_library(unspool-unwind-static STATIC $<TARGET_OBJECTS:core_objects>)

foreach(target IN ITEMS unspool-unwind unspool-unwind-static)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME unspool-unwind LINKER_LANGUAGE C)
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                             $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()

# The file finds its prefix from where it lies, so the installed tree can move.
file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/unspool-unwind.pc.in unspool-unwind.pc @ONLY)

install(TARGETS unspool-unwind unspool-unwind-static EXPORT unspool-targets)
install(FILES include/unspool/common.h include/unspool/unwind.h
        DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/unspool)
install(FILES ${PROJECT_BINARY_DIR}/unspool-unwind.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# Built on request, by the benchmark.
pkg_check_modules(PEER_LIBUNWIND QUIET IMPORTED_TARGET libunwind)
if(PEER_LIBUNWIND_FOUND)
  add_executable(bench_unwind_self EXCLUDE_FROM_ALL bench/unwind_self.c)
  target_link_libraries(bench_unwind_self PRIVATE unspool-unwind PkgConfig::PEER_LIBUNWIND)
endif()
