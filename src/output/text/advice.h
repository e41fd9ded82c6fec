#ifndef US_OUTPUT_TEXT_ADVICE_H
#define US_OUTPUT_TEXT_ADVICE_H

#include "analysis/audit.h"

enum { US_ADVICE_SIZE = 512 };

/* The cause and the cure, in plain sentences that hold no untrusted bytes. */
const char *us_advice(const struct us_audit *audit, const struct us_problem *problem,
                      char buffer[US_ADVICE_SIZE]);
/* How to get the names of a binary's functions. */
const char *us_advice_on_names(const struct us_nameless_binary *binary);

#endif
