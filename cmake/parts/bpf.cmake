# Compiles the BPF collector once, for every kernel, and embeds it. Without clang or libbpf's headers
# the recorder is built without it, and uses the kernel's own stack dumps.
option(UNSPOOL_BPF "Build the BPF collector, if clang and libbpf are at hand" ON)
# The collector does not serve MIPS, whose kernel headers cannot be compiled for BPF.
if(NOT UNSPOOL_BPF OR CMAKE_SYSTEM_PROCESSOR MATCHES "^mips")
  return()
endif()
find_program(BPF_COMPILER NAMES clang)
pkg_check_modules(LIBBPF libbpf>=1.0)
if(NOT BPF_COMPILER OR NOT LIBBPF_FOUND)
  message(STATUS "The BPF collector is left out: it needs clang and libbpf 1")
  return()
endif()

set(object ${PROJECT_BINARY_DIR}/collector.bpf.o)
set(embedded ${PROJECT_BINARY_DIR}/generated/record/bpf/object.inc)
string(REPLACE "LITTLE_ENDIAN" "bpfel" target "${CMAKE_C_BYTE_ORDER}")
string(REPLACE "BIG_ENDIAN" "bpfeb" target "${target}")
# The kernel's and libbpf's headers are wherever the C compiler finds them.
set(folders ${LIBBPF_INCLUDE_DIRS} ${CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES})
list(TRANSFORM folders PREPEND -idirafter)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${BPF_COMPILER} -target ${target} -mcpu=v3 -O2 -g -ffreestanding -Wall
          $<$<BOOL:${UNSPOOL_WERROR}>:-Werror> -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=
          -fdebug-compilation-dir=. -I${PROJECT_SOURCE_DIR}/src ${folders}
          -MD -MF ${object}.d -MT ${embedded} -o ${object}
          -c ${PROJECT_SOURCE_DIR}/src/record/bpf/program/collector.bpf.c
  COMMAND ${CMAKE_COMMAND} -DINPUT=${object} -DOUTPUT=${embedded} -DNAME=bpf_object
          -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPFILE ${object}.d
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(bpf_object DEPENDS ${embedded})
add_dependencies(library_objects bpf_object)
add_dependencies(unspool bpf_object)

set_property(SOURCE src/record/bpf/libbpf.c src/record/bpf/programs.c
             APPEND PROPERTY COMPILE_DEFINITIONS UNSPOOL_BPF)
set_property(SOURCE src/record/bpf/libbpf.c src/record/bpf/programs.c
             APPEND PROPERTY INCLUDE_DIRECTORIES ${LIBBPF_INCLUDE_DIRS})
# Other builds load libbpf when they first record.
if(UNSPOOL_STATIC)
  target_link_libraries(unspool_dependencies INTERFACE ${LIBBPF_STATIC_LDFLAGS})
endif()
