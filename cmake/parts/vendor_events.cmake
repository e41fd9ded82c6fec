# Vendors' names for events, if libpfm4's headers are at hand. Other builds than the static one load
# the library when they first meet such a name.
include(CheckIncludeFile)
set(CMAKE_REQUIRED_DEFINITIONS -D_GNU_SOURCE) # the header calls syscall(), which GCC 14 wants declared
check_include_file(perfmon/pfmlib_perf_event.h HAVE_PFM_HEADER)
find_library(PFM_STATIC_LIBRARY libpfm.a)
if(NOT HAVE_PFM_HEADER OR (UNSPOOL_STATIC AND NOT PFM_STATIC_LIBRARY))
  message(STATUS "Vendors' names for events are left out: they need libpfm4")
  return()
endif()
set_property(SOURCE src/record/vendor_events.c APPEND PROPERTY COMPILE_DEFINITIONS UNSPOOL_PFM)
if(UNSPOOL_STATIC)
  target_link_libraries(unspool_dependencies INTERFACE ${PFM_STATIC_LIBRARY})
endif()
