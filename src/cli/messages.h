#ifndef US_CLI_MESSAGES_H
#define US_CLI_MESSAGES_H

#include <stdint.h>

/* A us_pipeline_options.progress for a terminal. It shows nothing during the first half second. */
void cli_show_progress(void *context, uint64_t bytes, uint64_t total);
void cli_clear_progress(void);

#endif
