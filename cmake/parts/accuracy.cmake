# The tools of tests/accuracy.
if(UNSPOOL_TESTS)
  file(GLOB agreement_sources CONFIGURE_DEPENDS tests/accuracy/agreement/*.c)
  add_executable(agreement ${agreement_sources})
  target_link_libraries(agreement PRIVATE internal)
endif()
