/* What each thread does with a batch: parse, recover the stacks, and intern them if asked. */
#ifndef US_PIPELINE_WORKER_H
#define US_PIPELINE_WORKER_H

#include "pipeline/batch.h"
#include "pipeline/chain_cache.h"

struct us_worker;

/* `number` is what an interner is told. Null when memory runs out. */
struct us_worker *us_worker_create(unsigned number, struct us_shared_chains *chains);
void us_worker_destroy(struct us_worker *worker);
void us_worker_run(struct us_worker *worker, struct us_batch *batch);

#endif
