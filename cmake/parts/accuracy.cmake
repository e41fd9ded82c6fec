# The tools of tests/accuracy.
if(UNSPOOL_TESTS)
  file(GLOB agreement_sources CONFIGURE_DEPENDS tests/accuracy/agreement/*.c)
  add_executable(agreement ${agreement_sources})
  target_link_libraries(agreement PRIVATE internal)

  # qemu loads this, and has no sanitizer runtime.
  file(GLOB stepper_sources CONFIGURE_DEPENDS tests/accuracy/stepper/*.c)
  add_library(stepper MODULE ${stepper_sources})
  target_compile_options(stepper PRIVATE -fno-sanitize=all)
  target_link_options(stepper PRIVATE -fno-sanitize=all)
endif()
