/* What to do about samples that lack the frames of their language runtime. */
#ifndef US_OUTPUT_TEXT_RUNTIME_GAPS_H
#define US_OUTPUT_TEXT_RUNTIME_GAPS_H

#include "runtime/language.h"

const char *us_gap_advice(enum us_language language, enum us_gap gap);

#endif
