/* The terminal, taken over: whole screens go out, and single keys come in. */
#ifndef US_CLI_TOP_SCREEN_H
#define US_CLI_TOP_SCREEN_H

#include "cli/cli.h"
#include "output/browser/browser.h"

enum { CLI_NO_KEY = -1, CLI_REDRAW = -2, CLI_HUNG_UP = -3 };

/* The terminal is given back at exit, at a fatal signal and while the program is suspended, too. */
bool cli_screen_open(const struct cli_call *call, struct us_error *error);
void cli_screen_close(void);

/* The next key, or one of the above. Waits up to `milliseconds`, or for ever if that is negative.
 */
int cli_screen_key(int milliseconds);
void cli_screen_draw(struct us_browser *browser, const char *status);

#endif
