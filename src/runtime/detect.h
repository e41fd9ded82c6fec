/* Whether a file that a process has mapped is a language runtime. */
#ifndef US_RUNTIME_DETECT_H
#define US_RUNTIME_DETECT_H

#include "base/build_id.h"
#include "runtime/runtime.h"

/* An executable mapping, as the kernel reported it. */
struct us_mapped_file {
    uint32_t pid;
    const char *path;
    uint64_t start, length, file_offset, inode;
    struct us_build_id build_id;
};

struct us_detected {
    const struct us_runtime *runtime; /* null when it is none */
    const struct us_arch *arch;
    void *layout; /* for the caller to free */
    enum us_gap gap;
    uint64_t start, end; /* of the whole binary in the process */
};

/* Goes by the name alone, which rules out most shared libraries. */
bool us_may_be_runtime(const char *path);

enum us_detection { US_DETECTION_DONE, US_DETECTION_NO_FILE, US_DETECTION_NO_MEMORY };

enum us_detection us_detect_runtime(const struct us_mapped_file *mapped, struct us_detected *found);
/* Gives `found` a layout of its own, for the binary `shift` bytes further up. When memory runs out
 * that is null, and this false. */
bool us_detected_copy(struct us_detected *found, uint64_t shift);

#endif
