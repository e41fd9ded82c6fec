/* How a command that samples comes to an end. */
#ifndef US_CLI_RECORD_STOP_H
#define US_CLI_RECORD_STOP_H

#include <stdbool.h>

/* From here on SIGINT, SIGTERM and SIGHUP only make cli_told_to_stop() true. */
void cli_catch_stop_signals(void);
bool cli_told_to_stop(void);
/* Whether SIGUSR2, which is caught too, has come since the last call. */
bool cli_take_request(void);

/* The exit status that passes on the sampled command's. */
int cli_status_of_command(int wait_status);

#endif
