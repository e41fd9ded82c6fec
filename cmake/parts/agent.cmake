# What `unspool agent` needs beyond the rest: libcurl's header, and its systemd unit.
if(UNSPOOL_STATIC)
  return()
endif()

# The library itself is loaded at run time; see src/push/http.h.
pkg_check_modules(CURL QUIET libcurl>=7.66)
if(CURL_FOUND)
  set_source_files_properties(src/push/http.c PROPERTIES COMPILE_DEFINITIONS UNSPOOL_CURL
                              INCLUDE_DIRECTORIES "${CURL_INCLUDE_DIRS}")
else()
  message(STATUS "No libcurl: `unspool agent` will not be able to send")
endif()

install(FILES packaging/unspool-agent.service DESTINATION lib/systemd/system)
