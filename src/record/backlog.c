#include "record/backlog.h"

#include <pthread.h>

/* Blocks are reused, since faulting in fresh pages costs more than copying into them. */
enum { BLOCK_SIZE = 512 << 10, SPARE_BLOCKS = 32 };

struct block {
    struct us_chunk chunk; /* first, so that the chunk leads back here */
    struct us_backlog *backlog;
    struct block *next_spare;
    uint8_t bytes[BLOCK_SIZE];
};

struct queued_span {
    struct us_span span;
    struct queued_span *next;
};

struct us_backlog {
    /* The filling thread's own. */
    struct block *filling;
    size_t published, used;

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t changed;
    struct queued_span *first, **end;
    struct block *spares;
    size_t spare_count, size;
    bool closed;
};

struct us_backlog *us_backlog_create(void)
{
    struct us_backlog *backlog = malloc(sizeof *backlog);
    if (backlog)
        *backlog = (struct us_backlog){.lock = PTHREAD_MUTEX_INITIALIZER,
                                       .changed = PTHREAD_COND_INITIALIZER,
                                       .end = &backlog->first};
    return backlog;
}

void us_backlog_destroy(struct us_backlog *backlog)
{
    if (!backlog)
        return;
    us_backlog_close(backlog);
    for (struct us_span span; us_backlog_take(backlog, &span);)
        if (span.chunk)
            us_chunk_release(span.chunk);
    if (backlog->filling)
        us_chunk_release(&backlog->filling->chunk);
    while (backlog->spares) {
        struct block *block = backlog->spares;
        backlog->spares = block->next_spare;
        free(block);
    }
    pthread_cond_destroy(&backlog->changed);
    pthread_mutex_destroy(&backlog->lock);
    free(backlog);
}

size_t us_backlog_size(struct us_backlog *backlog)
{
    pthread_mutex_lock(&backlog->lock);
    size_t size = backlog->size;
    pthread_mutex_unlock(&backlog->lock);
    return size;
}

static void recycle(struct us_chunk *chunk)
{
    struct block *block = (struct block *)chunk;
    struct us_backlog *backlog = block->backlog;
    pthread_mutex_lock(&backlog->lock);
    bool kept = backlog->spare_count < SPARE_BLOCKS;
    if (kept) {
        block->next_spare = backlog->spares;
        backlog->spares = block;
        backlog->spare_count++;
    }
    pthread_mutex_unlock(&backlog->lock);
    if (!kept)
        free(block);
}

static struct block *new_block(struct us_backlog *backlog)
{
    pthread_mutex_lock(&backlog->lock);
    struct block *block = backlog->spares;
    if (block) {
        backlog->spares = block->next_spare;
        backlog->spare_count--;
    }
    pthread_mutex_unlock(&backlog->lock);
    if (!block && !(block = malloc(sizeof *block)))
        return NULL;
    atomic_init(&block->chunk.references, 1);
    block->chunk.destroy = recycle;
    block->chunk.page_out = NULL;
    block->chunk.size = sizeof *block;
    block->backlog = backlog;
    return block;
}

static bool publish(struct us_backlog *backlog, bool ends_round)
{
    struct queued_span *queued = calloc(1, sizeof *queued);
    if (!queued)
        return false;
    queued->span.ends_round = ends_round;
    if (backlog->used > backlog->published) {
        queued->span.chunk = &backlog->filling->chunk;
        queued->span.bytes = (struct us_bytes){backlog->filling->bytes + backlog->published,
                                               backlog->used - backlog->published};
        us_chunk_retain(queued->span.chunk);
        backlog->published = backlog->used;
    }
    pthread_mutex_lock(&backlog->lock);
    backlog->size += queued->span.bytes.size;
    *backlog->end = queued;
    backlog->end = &queued->next;
    pthread_mutex_unlock(&backlog->lock);
    /* Nothing can be put in order before the round ends. */
    if (ends_round)
        pthread_cond_signal(&backlog->changed);
    return true;
}

uint8_t *us_backlog_append(struct us_backlog *backlog, size_t size)
{
    if (backlog->filling && size > BLOCK_SIZE - backlog->used) {
        if (!publish(backlog, false))
            return NULL;
        us_chunk_release(&backlog->filling->chunk);
        backlog->filling = NULL;
        backlog->published = backlog->used = 0;
    }
    if (!backlog->filling && !(backlog->filling = new_block(backlog)))
        return NULL;
    backlog->used += size;
    return backlog->filling->bytes + backlog->used - size;
}

bool us_backlog_end_round(struct us_backlog *backlog)
{
    return publish(backlog, true);
}

void us_backlog_close(struct us_backlog *backlog)
{
    pthread_mutex_lock(&backlog->lock);
    backlog->closed = true;
    pthread_cond_signal(&backlog->changed);
    pthread_mutex_unlock(&backlog->lock);
}

bool us_backlog_would_block(struct us_backlog *backlog)
{
    pthread_mutex_lock(&backlog->lock);
    bool would = !backlog->first && !backlog->closed;
    pthread_mutex_unlock(&backlog->lock);
    return would;
}

bool us_backlog_take(struct us_backlog *backlog, struct us_span *span)
{
    pthread_mutex_lock(&backlog->lock);
    while (!backlog->first && !backlog->closed)
        pthread_cond_wait(&backlog->changed, &backlog->lock);
    struct queued_span *queued = backlog->first;
    if (queued) {
        backlog->first = queued->next;
        if (!backlog->first)
            backlog->end = &backlog->first;
        backlog->size -= queued->span.bytes.size;
    }
    pthread_mutex_unlock(&backlog->lock);
    if (!queued)
        return false;
    *span = queued->span;
    free(queued);
    return true;
}
