#ifndef US_CLI_SIGNALS_H
#define US_CLI_SIGNALS_H

#include "archive/unpack.h"
#include "cli/cli.h"

/* Makes mapped files that shrink, closed pipes and size limits into errors that can be reported. */
void cli_handle_signals(const struct cli_command *command);

/* An unpacked archive is removed if the program is interrupted, until it is closed here. */
void cli_guard_bundle(struct us_bundle *bundle);
void cli_close_bundle(void *bundle);

/* Until it is called without an event, a crash on this thread is reported as that tracepoint's
 * fault, and the program exits. */
void cli_watch_tracepoint(const struct us_recording *recording, const struct us_event *event);

#endif
