/* What flame, report and diff share. */
#ifndef US_CLI_VIEWS_H
#define US_CLI_VIEWS_H

#include "cli/cli.h"
#include "output/text/terminal.h"

/* Whether a file's name asks for a picture rather than a page. */
bool cli_names_svg(const char *path);

/* Takes "5", "0.5" or "5%". Leaves `value` alone when the flag is absent. False after printing a
 * usage error. */
bool cli_flag_percent(const struct cli_call *call, const char *name, double *value);

/* Reads --full-names and --limit, and asks standard output what it can show. The sink is left for
 * the caller to set. False after printing a usage error. */
bool cli_terminal(const struct cli_call *call, struct us_terminal *terminal);

#endif
