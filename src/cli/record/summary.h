/* What `record` tells the user while it runs, and afterwards. */
#ifndef US_CLI_RECORD_SUMMARY_H
#define US_CLI_RECORD_SUMMARY_H

#include "session/record.h"

/* Redraws the status line of a terminal. */
void cli_show_record_status(const struct us_record_options *options,
                            const struct us_record_status *status);
void cli_clear_record_status(void);
void cli_summarize_record(const struct us_record_options *options,
                          const struct us_record_status *status);

#endif
