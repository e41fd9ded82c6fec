/* What only this machine and its running processes can tell. */
#ifndef US_OBJECT_FIND_LIVE_H
#define US_OBJECT_FIND_LIVE_H

#include "base/build_id.h"
#include "sys/file.h"

struct us_live_process {
    int64_t born; /* in nanoseconds since 1970, rounded down */
    uint32_t owner;
    uint32_t inner_pid; /* in its own namespace */
};

/* False when it is gone. */
bool us_live_process(uint32_t pid, struct us_live_process *process);
/* False unless all `size` bytes could be read. */
bool us_live_memory(uint32_t pid, uint64_t address, void *buffer, size_t size);
/* A copy of its vDSO. */
bool us_live_vdso(uint32_t pid, struct us_file *file);
/* The root folder of a process; false when that is our own, or the process is gone. */
bool us_live_root(char path[PATH_MAX], uint32_t pid);
/* The image that the kernel mapped into this process; may be empty. */
struct us_bytes us_own_vdso(void);
/* Of the running kernel when `module` is null. */
struct us_build_id us_running_build_id(const char *module);

#endif
