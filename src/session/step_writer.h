/* Writes the steps of a live session as one perf.data, and saves the binaries that it needs. */
#ifndef US_SESSION_STEP_WRITER_H
#define US_SESSION_STEP_WRITER_H

#include "output/formats/perf_chain.h"
#include "record/options.h"
#include "session/build_id_saver.h"

struct us_step_writer {
    /* Set by the caller. */
    struct us_pipeline *pipeline;
    const struct us_live_options *live;
    bool copies; /* of binaries, into the build-id cache */
    struct us_copying copying;

    uint64_t dumps; /* samples written with stack memory, in all files */
    struct us_writer *writer;
    struct us_build_id_saver *saver;
    struct us_perf_chain chain;
    struct us_map function_numbers; /* of those that the file names, by id */
    US_VEC(uint64_t) function_times;
};

/* Starts a file; `options` need no edit_attr. Close it even after a failure. It may then be opened
 * again, for another file. */
bool us_step_writer_open(struct us_step_writer *out, struct us_writer_options options,
                         struct us_error *error);
bool us_step_writer_write(struct us_step_writer *out, const struct us_step *step,
                          struct us_error *error);
/* Completes the file. */
bool us_step_writer_finish(struct us_step_writer *out, struct us_error *error);
/* Waits for the copies. */
void us_step_writer_close(struct us_step_writer *out);

#endif
