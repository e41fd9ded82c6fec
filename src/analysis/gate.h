/* Whether a comparison shows a regression, for CI. */
#ifndef US_ANALYSIS_GATE_H
#define US_ANALYSIS_GATE_H

#include "analysis/comparison.h"

/* In percent of the whole before; infinite where there is none. */
struct us_gate_limits {
    double any;   /* for the whole, and for each function's self cost */
    double whole; /* for the whole alone */
};

enum us_verdict { US_PASSED, US_PASSED_IN_DOUBT, US_GREW, US_CANNOT_JUDGE };
enum { US_REASON_SIZE = 1024 };

/* Fills `reason` unless the verdict is US_PASSED. */
enum us_verdict us_gate_judge(const struct us_comparison *comparison, struct us_gate_limits limits,
                              char reason[US_REASON_SIZE]);

#endif
