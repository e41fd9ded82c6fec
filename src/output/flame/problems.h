/* What `check` knows, as the page's viewer/problems.js reads it. */
#ifndef US_OUTPUT_FLAME_PROBLEMS_H
#define US_OUTPUT_FLAME_PROBLEMS_H

#include "analysis/audit.h"
#include "sys/sink.h"

/* Writes the members "checks" and "problems" of a JSON object, each followed by a comma. There is
 * one finished audit for each side. False when memory runs out. */
bool us_put_page_problems(struct us_sink *sink, const struct us_audit *audits, size_t count);

#endif
