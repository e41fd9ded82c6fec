# unit/test_NAME.c is a cmocka program; e2e/test_NAME.py is a unittest module that runs the program.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
find_program(PYTHON python3 REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC .)
target_compile_definitions(test_support PUBLIC TEST_SOURCE_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(test_support PUBLIC internal PkgConfig::CMOCKA)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source IN LISTS unit_tests)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  add_test(NAME unit.${name} COMMAND ${name})
endforeach()

file(GLOB end_to_end_tests CONFIGURE_DEPENDS e2e/test_*.py)
if(UNSPOOL_SANITIZE)
  # A sanitized library is not one to install.
  list(FILTER end_to_end_tests EXCLUDE REGEX test_install)
endif()
foreach(source IN LISTS end_to_end_tests)
  get_filename_component(name ${source} NAME_WE)
  add_test(NAME e2e.${name} COMMAND ${PYTHON} -B -m unittest -v e2e.${name}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(e2e.${name} PROPERTIES TIMEOUT 1200 ENVIRONMENT
    "UNSPOOL_BUILD=${PROJECT_BINARY_DIR};UNSPOOL_SANITIZE=${UNSPOOL_SANITIZE}")
endforeach()
