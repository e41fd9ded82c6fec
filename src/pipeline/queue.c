#include "pipeline/queue.h"

#include "pipeline/worker.h"
#include "sys/read_mostly.h"
#include "sys/threads.h"

enum { BATCHES_FOR_EACH_JOB = 4 };

struct slot {
    struct us_batch batch;
    bool unwound;
    char padding[US_APART];
};

struct job {
    struct us_queue *queue;
    struct us_worker *worker;
    pthread_t thread;
};

struct us_queue {
    struct slot *slots;
    size_t slot_count;
    /* These only grow: dropped <= claimed <= submitted <= dropped + slot_count. */
    size_t dropped, claimed, submitted;
    bool closing;
    pthread_mutex_t lock;
    pthread_cond_t work_arrived, work_done;
    struct us_shared_chains chains;
    unsigned jobs, running;
    struct job workers[]; /* the first is the caller */
};

/* Called, and returns, with the lock held. */
static void unwind_next(struct us_queue *queue, struct job *job)
{
    struct slot *slot = &queue->slots[queue->claimed++ % queue->slot_count];
    pthread_mutex_unlock(&queue->lock);
    us_worker_run(job->worker, &slot->batch);
    us_lock_briefly(&queue->lock);
    slot->unwound = true;
}

static void *work(void *argument)
{
    struct job *job = argument;
    struct us_queue *queue = job->queue;
    us_lock_briefly(&queue->lock);
    while (!queue->closing) {
        if (queue->claimed == queue->submitted) {
            pthread_cond_wait(&queue->work_arrived, &queue->lock);
        } else {
            unwind_next(queue, job);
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
    us_shared_chains_init(&queue->chains);
    queue->jobs = jobs;
    queue->running = 1;
    size_t slot_count = jobs == 1 ? 1 : jobs * BATCHES_FOR_EACH_JOB;
    queue->slots = calloc(slot_count, sizeof *queue->slots);
    queue->slot_count = queue->slots ? slot_count : 0;
    bool ready = queue->slots;
    for (unsigned i = 0; i < jobs && ready; i++) {
        queue->workers[i] =
            (struct job){.queue = queue, .worker = us_worker_create(i, &queue->chains)};
        ready = queue->workers[i].worker;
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

void us_queue_stop(struct us_queue *queue)
{
    us_lock_briefly(&queue->lock);
    queue->closing = true;
    pthread_cond_broadcast(&queue->work_arrived);
    pthread_mutex_unlock(&queue->lock);
    for (; queue->running > 1; queue->running--)
        pthread_join(queue->workers[queue->running - 1].thread, NULL);
}

void us_queue_destroy(struct us_queue *queue)
{
    if (!queue)
        return;
    us_queue_stop(queue);
    for (unsigned i = 0; i < queue->jobs; i++)
        us_worker_destroy(queue->workers[i].worker);
    us_shared_chains_free(&queue->chains);
    for (size_t i = 0; i < queue->slot_count; i++)
        us_batch_free(&queue->slots[i].batch);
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
    us_lock_briefly(&queue->lock);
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
    us_lock_briefly(&queue->lock);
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
