cmake_minimum_required(VERSION 3.21)
project(unspool VERSION 0.1.0 LANGUAGES C ASM
        DESCRIPTION "Records and reads Linux perf.data, and recovers the call stack of every sample")

option(UNSPOOL_TESTS "Build the tests" OFF)
option(UNSPOOL_WERROR "Treat warnings as errors" OFF)
option(UNSPOOL_STATIC "Link the program statically" OFF)
option(UNSPOOL_LTO "Optimise the program at link time" OFF)
option(UNSPOOL_ARCHIVES "Read and write archives, with libarchive" ON)
set(UNSPOOL_SANITIZE "" CACHE STRING "A value for -fsanitize=")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2 -g")

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 UNSPOOL_VERSION_TEXT="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes
                    $<$<BOOL:${UNSPOOL_WERROR}>:-Werror>)
if(UNSPOOL_SANITIZE)
  add_compile_options(-fsanitize=${UNSPOOL_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${UNSPOOL_SANITIZE})
endif()
include_directories(src include ${PROJECT_BINARY_DIR}/generated)

include(GNUInstallDirs)
include(cmake/dependencies.cmake)

function(unspool_sources result)
  list(TRANSFORM ARGN REPLACE "(.+)" "src/\\1/*.[cS]" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  list(FILTER sources EXCLUDE REGEX "\\.bpf\\.c$") # see cmake/parts/bpf.cmake
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# The unwinder needs libc alone.
unspool_sources(core_sources base elf arch unwind)
add_library(core_objects OBJECT ${core_sources})

unspool_sources(library_sources sys elfio dwarf object runtime source perfdata record process pipeline profile
                analysis archive output push session api)
add_library(library_objects OBJECT ${library_sources})
target_link_libraries(library_objects PUBLIC unspool_dependencies)

# The program and the tests link this, and so may call internal functions.
add_library(internal STATIC $<TARGET_OBJECTS:core_objects> $<TARGET_OBJECTS:library_objects>)
target_link_libraries(internal PUBLIC unspool_dependencies)

file(GLOB commands CONFIGURE_DEPENDS src/cli/commands/*.c)
list(TRANSFORM commands REPLACE ".*/(.+)\\.c" "CLI_COMMAND(\\1)\n")
string(CONCAT command_list ${commands})
file(CONFIGURE OUTPUT generated/cli/commands.inc CONTENT "${command_list}")

unspool_sources(cli_sources cli)
add_executable(unspool ${cli_sources})
if(UNSPOOL_LTO)
  include(CheckIPOSupported)
  check_ipo_supported(RESULT lto_works LANGUAGES C)
endif()
if(lto_works)
  # Compiled again, since the static library must suit any compiler.
  target_sources(unspool PRIVATE ${core_sources} ${library_sources})
  target_link_libraries(unspool PRIVATE unspool_dependencies)
  set_target_properties(unspool PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
else()
  target_link_libraries(unspool PRIVATE internal)
endif()

if(UNSPOOL_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

# Each further part of the build has a file of its own.
file(GLOB parts CONFIGURE_DEPENDS cmake/parts/*.cmake)
foreach(part IN LISTS parts)
  include(${part})
endforeach()
