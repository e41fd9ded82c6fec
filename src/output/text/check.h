/* What `unspool check` prints. */
#ifndef US_OUTPUT_TEXT_CHECK_H
#define US_OUTPUT_TEXT_CHECK_H

#include "analysis/audit.h"
#include "sys/sink.h"

void us_write_check(const struct us_audit *audit, struct us_sink *sink);
void us_write_check_json(const struct us_audit *audit, struct us_sink *sink);

#endif
