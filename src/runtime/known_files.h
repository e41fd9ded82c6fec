/* Remembers which files are runtimes, since the same few are run again and again. */
#ifndef US_RUNTIME_KNOWN_FILES_H
#define US_RUNTIME_KNOWN_FILES_H

#include "runtime/detect.h"

/* Start it zeroed. */
struct us_known_files {
    struct us_map numbers;               /* in `runtimes`, plus one; zero for any other file */
    US_VEC(struct us_detected) runtimes; /* as if mapped at address zero */
};

/* As us_detect_runtime(). */
enum us_detection us_known_files_detect(struct us_known_files *known,
                                        const struct us_mapped_file *mapped,
                                        struct us_detected *found);
void us_known_files_clear(struct us_known_files *known);

#endif
