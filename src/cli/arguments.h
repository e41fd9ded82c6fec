#ifndef US_CLI_ARGUMENTS_H
#define US_CLI_ARGUMENTS_H

#include "cli/cli.h"

/* The flags of struct cli_input. */
extern const struct cli_option cli_input_options[], cli_filter_options[];

/* Fills `call`, whose command is set and named by argv[0]. Returns an exit status. The caller frees
 * call->flags and call->texts. */
int cli_parse(struct cli_call *call, int argc, char **argv, bool *wants_help);

#endif
