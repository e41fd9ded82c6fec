# `script` prints tracepoints through libtraceevent, which it loads on first use.
if(UNSPOOL_STATIC)
  return()
endif()
pkg_check_modules(TRACEEVENT QUIET libtraceevent>=1.3)
if(TRACEEVENT_FOUND)
  set_source_files_properties(src/output/formats/trace_printer.c PROPERTIES
                              COMPILE_DEFINITIONS UNSPOOL_TRACEEVENT)
else()
  message(STATUS "No libtraceevent: `unspool script` will print tracepoints as plain fields")
endif()
