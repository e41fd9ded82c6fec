/* The command line of `record`. */
#ifndef US_CLI_RECORD_FLAGS_H
#define US_CLI_RECORD_FLAGS_H

#include "cli/cli.h"
#include "session/record.h"

extern const struct cli_option cli_record_options[];

/* The options borrow from the call and from `lists`, which the caller frees. Returns an exit
 * status, after printing why unless that is CLI_DONE. */
int cli_read_record_flags(const struct cli_call *call, struct us_arena *lists,
                          struct us_record_options *options);

#endif
