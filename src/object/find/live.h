/* What only this machine and its running processes can tell. */
#ifndef US_OBJECT_FIND_LIVE_H
#define US_OBJECT_FIND_LIVE_H

#include "object/find/finder.h"

/* Each takes hold of a file through the process in `key`. The caller owns it; null on failure. */
struct us_elf *us_capture_file(struct us_finder *finder, const struct us_object_key *key);
struct us_elf *us_capture_vdso(struct us_finder *finder, const struct us_object_key *key);
/* The root folder of a process; false when that is our own, or the process is gone. */
bool us_live_root(char path[PATH_MAX], uint32_t pid);
/* The pid that a process has in its own namespace. */
uint32_t us_live_inner_pid(uint32_t pid);
/* The image that the kernel mapped into this process; may be empty. */
struct us_bytes us_own_vdso(void);
/* Of the running kernel when `module` is null. */
struct us_build_id us_running_build_id(const char *module);

#endif
