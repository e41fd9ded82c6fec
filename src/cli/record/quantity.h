/* Times and sizes on the command line, as perf spells them. */
#ifndef US_CLI_RECORD_QUANTITY_H
#define US_CLI_RECORD_QUANTITY_H

#include "cli/cli.h"

/* A number with ms, s, m, h or d, in nanoseconds; at least a millisecond. */
bool cli_parse_time(const char *text, uint64_t *nanoseconds);
/* A number with B, K, M or G. */
bool cli_parse_size(const char *text, uint64_t *bytes);

/* The same for a flag, where a bare number is seconds or bytes. These leave the value alone when
 * the flag is absent, and return false after printing a usage error. */
bool cli_flag_time(const struct cli_call *call, const char *name, uint64_t *nanoseconds);
bool cli_flag_size(const struct cli_call *call, const char *name, uint64_t *bytes);

#endif
