/* When the recording is paused: by perf's --delay, and by the commands of its --control. */
#ifndef US_RECORD_CONTROL_H
#define US_RECORD_CONTROL_H

#include "record/system.h"

#include <stdatomic.h>

/* A zeroed one never pauses. */
struct us_control {
    bool paused;
    US_VEC(uint64_t) toggles; /* nanoseconds after the start; the first resumes */
    size_t toggled;
    uint64_t start;

    bool listens, owns_descriptors;
    int commands, answers; /* the second may be -1 */
    char line[256];
    size_t line_length;
    atomic_bool told_to_stop; /* any thread may read this */
};

/* `delay` is MS, -1 or MS-MS,...; `channel` is fifo:PATH[,PATH] or fd:N[,N]. Either may be null.
 * Fills a zeroed `control`, which must be closed even after a failure. */
bool us_control_open(struct us_control *control, const char *delay, const char *channel,
                     struct us_error *error);
void us_control_close(struct us_control *control);

/* Of the next toggle; UINT64_MAX if there is none. */
uint64_t us_control_due(const struct us_control *control);

struct us_controlled {
    void (*pause)(void *context, bool paused);
    void *context;
};

/* Carries out what is due, and the commands that have come. Never blocks. False after `stop`. */
bool us_control_run(struct us_control *control, struct us_controlled recorder);

#endif
