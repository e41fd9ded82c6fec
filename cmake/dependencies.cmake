# The libraries that everything above the unwinder links: the target unspool_dependencies.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

set(UNSPOOL_PACKAGES libzstd liblzma zlib libdeflate)
if(UNSPOOL_ARCHIVES)
  add_compile_definitions(UNSPOOL_ARCHIVES)
  pkg_check_modules(ARCHIVE REQUIRED libarchive)
  # Other builds load it when they first meet an archive; see src/archive/tar.h.
  if(UNSPOOL_STATIC)
    list(APPEND UNSPOOL_PACKAGES libarchive)
  endif()
endif()
pkg_check_modules(PACKAGES REQUIRED ${UNSPOOL_PACKAGES})
find_library(IBERTY_LIBRARY NAMES iberty_pic iberty REQUIRED)
# Of elfutils only the constants are used.
find_path(DWARF_INCLUDE_DIR dwarf.h REQUIRED)

add_library(unspool_dependencies INTERFACE)
target_include_directories(unspool_dependencies SYSTEM INTERFACE
                           ${PACKAGES_INCLUDE_DIRS} ${ARCHIVE_INCLUDE_DIRS} ${DWARF_INCLUDE_DIR})
target_link_libraries(unspool_dependencies INTERFACE ${IBERTY_LIBRARY} Threads::Threads m)
if(UNSPOOL_STATIC)
  add_compile_definitions(UNSPOOL_STATIC)
  target_link_libraries(unspool_dependencies INTERFACE -static ${PACKAGES_STATIC_LDFLAGS})
else()
  target_link_libraries(unspool_dependencies INTERFACE ${PACKAGES_LDFLAGS} ${CMAKE_DL_LIBS})
endif()

# Tests read ELF files with a library other than ours.
if(UNSPOOL_TESTS AND NOT UNSPOOL_STATIC)
  pkg_check_modules(TEST_ELF REQUIRED libelf)
  target_link_libraries(unspool_dependencies INTERFACE -Wl,--as-needed ${TEST_ELF_LDFLAGS})
endif()
