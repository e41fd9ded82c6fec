/* Takes hold of the files that running processes map, before they are rebuilt or deleted. */
#ifndef US_OBJECT_FIND_CAPTURE_H
#define US_OBJECT_FIND_CAPTURE_H

#include "object/find/finder.h"

/* Either `elf` is set, or `other` holds a file that is not ELF, or the capture has failed. */
struct us_capture {
    struct us_elf *elf;
    struct us_file other;
    uint64_t copied_bytes; /* added to the finder's count */
    bool is_settled;       /* it has not changed for a long time, and so is likely to stay */
};

/* Through the process in `key`. The caller owns the files. */
struct us_capture us_capture(struct us_finder *finder, const struct us_object_key *key);
/* Equal for two mappings of one path only if the file's contents were. */
uint64_t us_live_file_version(const struct us_object_key *key);

#endif
