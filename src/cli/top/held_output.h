/* What a sampled command prints would spoil the screen, so its end is held until that is gone. */
#ifndef US_CLI_TOP_HELD_OUTPUT_H
#define US_CLI_TOP_HELD_OUTPUT_H

#include "base/error.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

enum { CLI_HELD_BYTES = 1 << 16 };

struct cli_held_output {
    int ours[3]; /* our standard descriptors, while the command's stand in for them */
    int pipe;
    pthread_t reader;
    bool is_read;
    atomic_bool is_over;
    uint64_t total;
    char ring[CLI_HELD_BYTES];
};

/* A process that is forked between these two calls reads nothing from the terminal, and what it
 * writes there is held. */
bool cli_begin_holding(struct cli_held_output *held, struct us_error *error);
bool cli_end_holding(struct cli_held_output *held, struct us_error *error);
/* Prints what was held. */
void cli_release_output(struct cli_held_output *held);

#endif
