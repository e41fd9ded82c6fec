/* Samples running programs into a perf.data file, with whole call stacks. Part of libunspool. */
#ifndef UNSPOOL_RECORD_H
#define UNSPOOL_RECORD_H

#include <unspool/common.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Zero it and set `size`; zero is the default for every other field. */
struct unspool_record_options {
    size_t size; /* sizeof(struct unspool_record_options) */

    /* Null-terminated, and looked up in PATH. It is sampled with all that it starts, unless `pids`
     * is set: then it only decides how long the recording lasts. */
    const char *const *command;
    const char *pids;   /* running processes, such as "12,34"; may name the caller's own */
    const char *output; /* "perf.data" by default; an existing file is kept as .old */
    const char *events; /* as for `unspool record -e` */
    uint64_t frequency; /* samples a second; 999 by default */

    /* Called about ten times a second on the calling thread. Returning zero ends the recording; a
     * command that still runs then gets SIGTERM. */
    int (*keep_going)(void *context);
    /* Trouble that does not stop the work. May be called from any thread. */
    void (*warn)(void *context, const char *message);
    void *context;
};

/* Set `size`; fields beyond it are not written. */
struct unspool_record_result {
    size_t size; /* sizeof(struct unspool_record_result) */
    uint64_t samples;
    uint64_t whole; /* samples whose stack reaches its root */
    uint64_t lost;  /* records that the kernel had no room for */
    uint64_t bytes;
    int64_t wait_status; /* the command's, as from waitpid(); zero unless it ended by itself */
};

/* Returns when the targets have exited or `keep_going` says so, and the file is finished. Binaries
 * that were sampled are copied into perf's build-id cache. It installs no signal handler, and reaps
 * the command itself. `result` may be null, and is filled in on failure too. */
UNSPOOL_API enum unspool_status unspool_record(const struct unspool_record_options *options,
                                               struct unspool_record_result *result,
                                               struct unspool_error *error);

#ifdef __cplusplus
}
#endif

#endif
