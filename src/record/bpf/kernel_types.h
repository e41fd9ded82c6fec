/* Where the fields of the running kernel's structures lie, by its BTF. libbpf could work that out,
 * but would copy and search all of the kernel's types for each structure, and take several times as
 * long as the rest of the recorder's start. */
#ifndef US_RECORD_BPF_KERNEL_TYPES_H
#define US_RECORD_BPF_KERNEL_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A path reads "task_struct.se.vruntime". Gives each one's offset in bytes, or UINT32_MAX. A bare
 * name is that of a typedef, and gives zero if it exists. False if the file cannot be read. */
bool us_find_kernel_fields(const char *file, const char *const *paths, size_t count,
                           uint32_t *offsets);

#endif
