/* Gives the samples of a live session the frames of their language runtimes, in the form in which a
 * file would hold them. It follows the steps in order, on their thread, and a process without a
 * runtime costs it one search. */
#ifndef US_SESSION_RUNTIMES_H
#define US_SESSION_RUNTIMES_H

#include "pipeline/pipeline.h"

struct us_runtimes;

/* `source` is the live one that `pipeline` reads. Null when memory runs out. */
struct us_runtimes *us_runtimes_create(struct us_source *source, struct us_pipeline *pipeline);
void us_runtimes_destroy(struct us_runtimes *runtimes);

/* May point the step at another sample, which holds until the next. False when memory runs out. */
bool us_runtimes_follow(struct us_runtimes *runtimes, struct us_step *step);

#endif
