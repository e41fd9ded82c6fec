/* `top` on a running target. */
#ifndef US_CLI_TOP_LIVE_H
#define US_CLI_TOP_LIVE_H

#include "cli/cli.h"
#include "output/browser/browser.h"
#include "session/live.h"

struct cli_live_top {
    const struct cli_call *call;
    struct us_live_session_options session;
    uint64_t window, refresh; /* nanoseconds */
    const char *output;       /* null picks a free name for each saved window */
    bool quiet;
};

/* Destroys the browser, and returns the exit status. */
int cli_run_live_top(struct cli_live_top *options, struct us_browser *browser);

#endif
