/* A bounded queue of batches: filled in order, unwound by any thread, taken back in order. */
#ifndef US_PIPELINE_QUEUE_H
#define US_PIPELINE_QUEUE_H

#include "pipeline/batch.h"

struct us_queue;

/* `jobs` counts the caller, who unwinds too whenever it would otherwise wait. */
struct us_queue *us_queue_create(unsigned jobs);
/* Waits for the other threads to finish the batches that they have, and ends them. */
void us_queue_stop(struct us_queue *queue);
void us_queue_destroy(struct us_queue *queue);

/* An empty batch to fill and submit; null when the queue is full. */
struct us_batch *us_queue_vacancy(struct us_queue *queue);
void us_queue_submit(struct us_queue *queue);

/* The oldest batch, once it is unwound; null when the queue is empty. */
struct us_batch *us_queue_oldest(struct us_queue *queue);
void us_queue_drop_oldest(struct us_queue *queue);

#endif
