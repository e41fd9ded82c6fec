/* The manual page and the shell completions are made from this text. */
#ifndef US_CLI_HELP_H
#define US_CLI_HELP_H

#include "cli/cli.h"

#include <stdio.h>

/* `commands` ends with a null. */
void cli_print_overview(FILE *out, const struct cli_command *const *commands);
void cli_print_help(const struct cli_command *command);

#endif
