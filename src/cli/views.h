/* What flame, report and diff share. */
#ifndef US_CLI_VIEWS_H
#define US_CLI_VIEWS_H

#include "cli/cli.h"
#include "output/text/terminal.h"

/* Whether `path` has one of these endings, in any case. They are parted by spaces. */
bool cli_has_ending(const char *path, const char *endings);
/* Tells from its name whether a flame graph is to be a picture or a page. False after printing a
 * usage error, for a name that asks for something else. */
bool cli_graph_is_svg(const struct cli_call *call, const char *path, bool *is_svg);

/* Takes "5", "0.5" or "5%". Leaves `value` alone when the flag is absent. False after printing a
 * usage error. */
bool cli_flag_percent(const struct cli_call *call, const char *name, double *value);

/* Reads --full-names and --limit, and asks standard output what it can show. The sink is left for
 * the caller to set. False after printing a usage error. */
bool cli_terminal(const struct cli_call *call, struct us_terminal *terminal);

#endif
