/* From the paths that a user gave to the recordings that they stand for. */
#ifndef US_SESSION_INPUTS_H
#define US_SESSION_INPUTS_H

#include "perfdata/read/options.h"

enum { US_MAX_RECORDINGS = 256 };

/* Start from a zeroed one, and free it after a failure too. */
struct us_inputs {
    US_VEC(const char *) paths;
    /* Only their paths, names and pieces are set. */
    US_VEC(struct us_reader_options) recordings;
    struct us_arena texts;
};

/* A folder stands for the recordings in it, unless `perf record --threads` made it. Files that one
 * recorder wrote in turn, as FILE.TIMESTAMP, become the pieces of one recording. */
bool us_inputs_find(struct us_inputs *inputs, const char *const *paths, size_t count,
                    struct us_error *error);
void us_inputs_free(struct us_inputs *inputs);

#endif
