/* The steps of a walk that has a guide. */
#ifndef US_UNWIND_GUIDED_STEP_H
#define US_UNWIND_GUIDED_STEP_H

#include "unwind/activation.h"
#include "unwind/guide.h"

/* As us_run_fast(), but it leaves no frame that the guide claims. */
bool us_run_fast_to_claim(const struct us_guide *guide, struct us_walk *walk,
                          const struct us_activation *from, struct us_activation *to,
                          struct us_stack *stack);
/* Finds the caller only with US_GUIDE_STEPPED. When stuck or truncated, the walk ends. */
enum us_guidance us_ask_guide(const struct us_guide *guide, struct us_walk *walk,
                              const struct us_activation *callee, struct us_activation *caller,
                              bool regs_were_dropped);

#endif
