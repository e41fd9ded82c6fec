#include "pipeline/queue.h"

#include "sys/threads.h"

enum { BATCHES_FOR_EACH_JOB = 4 };

struct slot {
    struct us_batch batch;
    bool unwound;
};

struct worker {
    struct us_queue *queue;
    struct us_unwinder *unwinder;
    struct us_chain_cache cache;
    pthread_t thread;
};

struct us_queue {
    struct slot *slots;
    size_t slot_count;
    /* These only grow: dropped <= claimed <= submitted <= dropped + slot_count. */
    size_t dropped, claimed, submitted;
    bool closing;
    atomic_uint_fast32_t stack_ids;
    pthread_mutex_t lock;
    pthread_cond_t work_arrived, work_done;
    unsigned jobs, running;
    struct worker workers[]; /* the first is the caller */
};

/* Called, and returns, with the lock held. */
static void unwind_next(struct us_queue *queue, struct worker *worker)
{
    struct slot *slot = &queue->slots[queue->claimed++ % queue->slot_count];
    pthread_mutex_unlock(&queue->lock);
    us_batch_unwind(&slot->batch, worker->unwinder, &worker->cache);
    pthread_mutex_lock(&queue->lock);
    slot->unwound = true;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct us_queue *queue = worker->queue;
    pthread_mutex_lock(&queue->lock);
    while (!queue->closing) {
        if (queue->claimed == queue->submitted) {
            pthread_cond_wait(&queue->work_arrived, &queue->lock);
        } else {
            unwind_next(queue, worker);
            pthread_cond_signal(&queue->work_done);
        }
    }
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

struct us_queue *us_queue_create(unsigned jobs)
{
    struct us_queue *queue = calloc(1, sizeof *queue + jobs * sizeof *queue->workers);
    if (!queue)
        return NULL;
    pthread_mutex_init(&queue->lock, NULL);
    pthread_cond_init(&queue->work_arrived, NULL);
    pthread_cond_init(&queue->work_done, NULL);
    queue->jobs = jobs;
    queue->running = 1;
    size_t slot_count = jobs == 1 ? 1 : jobs * BATCHES_FOR_EACH_JOB;
    queue->slots = calloc(slot_count, sizeof *queue->slots);
    queue->slot_count = queue->slots ? slot_count : 0;
    bool ready = queue->slots;
    for (unsigned i = 0; i < jobs && ready; i++) {
        queue->workers[i] = (struct worker){
            .queue = queue, .unwinder = us_unwinder_create(), .cache = {.ids = &queue->stack_ids}};
        ready = queue->workers[i].unwinder;
    }
    if (!ready) {
        us_queue_destroy(queue);
        return NULL;
    }
    /* With fewer threads than were asked for, the result is the same. */
    while (queue->running < jobs && us_thread_start(&queue->workers[queue->running].thread, work,
                                                    &queue->workers[queue->running], NULL))
        queue->running++;
    return queue;
}

void us_queue_destroy(struct us_queue *queue)
{
    if (!queue)
        return;
    pthread_mutex_lock(&queue->lock);
    queue->closing = true;
    pthread_cond_broadcast(&queue->work_arrived);
    pthread_mutex_unlock(&queue->lock);
    for (unsigned i = 1; i < queue->running; i++)
        pthread_join(queue->workers[i].thread, NULL);
    for (unsigned i = 0; i < queue->jobs; i++) {
        if (queue->workers[i].unwinder)
            us_unwinder_destroy(queue->workers[i].unwinder);
        us_chain_cache_free(&queue->workers[i].cache);
    }
    for (size_t i = 0; i < queue->slot_count; i++) {
        us_batch_clear(&queue->slots[i].batch);
        us_vec_free(&queue->slots[i].batch.frames);
    }
    pthread_cond_destroy(&queue->work_arrived);
    pthread_cond_destroy(&queue->work_done);
    pthread_mutex_destroy(&queue->lock);
    free(queue->slots);
    free(queue);
}

struct us_batch *us_queue_vacancy(struct us_queue *queue)
{
    if (queue->submitted - queue->dropped == queue->slot_count)
        return NULL;
    return &queue->slots[queue->submitted % queue->slot_count].batch;
}

void us_queue_submit(struct us_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->slots[queue->submitted++ % queue->slot_count].unwound = false;
    /* Waking a worker costs as much as a light batch, so let work gather first. The caller
     * unwinds whatever is left over. */
    bool worth_waking = queue->submitted - queue->claimed >= BATCHES_FOR_EACH_JOB;
    pthread_mutex_unlock(&queue->lock);
    if (worth_waking)
        pthread_cond_signal(&queue->work_arrived);
}

struct us_batch *us_queue_oldest(struct us_queue *queue)
{
    if (queue->dropped == queue->submitted)
        return NULL;
    struct slot *slot = &queue->slots[queue->dropped % queue->slot_count];
    pthread_mutex_lock(&queue->lock);
    while (!slot->unwound) {
        if (queue->claimed < queue->submitted)
            unwind_next(queue, &queue->workers[0]);
        else
            pthread_cond_wait(&queue->work_done, &queue->lock);
    }
    pthread_mutex_unlock(&queue->lock);
    return &slot->batch;
}

void us_queue_drop_oldest(struct us_queue *queue)
{
    us_batch_clear(&queue->slots[queue->dropped++ % queue->slot_count].batch);
}
