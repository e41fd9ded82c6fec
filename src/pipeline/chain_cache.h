/* The stacks that were recovered from samples without a dump: perf's chains, and our own
 * recordings. Most such samples repeat an earlier one word for word. All workers share one table.
 * No result depends on what it holds: when it is full, a fresh one takes its place. */
#ifndef US_PIPELINE_CHAIN_CACHE_H
#define US_PIPELINE_CHAIN_CACHE_H

#include "pipeline/sample.h"
#include "process/machine.h"

#include <pthread.h>

struct us_shared_chains {
    pthread_mutex_t lock;
    struct us_chain_table *current; /* null until a stack is kept */
};

/* One worker's way to the table. Start it zeroed, but for `shared`. */
struct us_chain_cache {
    struct us_shared_chains *shared;
    struct us_chain_table *table; /* held; it may have been replaced */
    size_t kept, hits;
};

void us_shared_chains_init(struct us_shared_chains *shared);
/* Once every cache has been freed. */
void us_shared_chains_free(struct us_shared_chains *shared);

/* Everything that a stack follows from. */
struct us_chain_query {
    uint64_t hash; /* zero when the sample is not of a kind that repeats */
    struct us_chain_key {
        uint64_t ip, space_version;
        uint32_t pid, event;
        uint16_t misc, has_comm, chain_size, rest_size;
    } key;
    const uint8_t *chain, *rest; /* the rest follows the chain and a tracepoint's payload */
};

/* Also starts loading what us_chain_cache_recall() will look at. */
void us_chain_cache_prepare(const struct us_chain_cache *cache, const struct us_record *record,
                            const struct us_sample *sample, struct us_chain_query *query);
/* Some time after that, starts loading the rest. */
void us_chain_cache_prefetch(const struct us_chain_cache *cache,
                             const struct us_chain_query *query);

enum us_recalled { US_RECALLED_NOTHING, US_RECALLED_FRAMES, US_RECALLED_NUMBER };

/* Does the work of us_recover_stack() if it can, but gives the stack's number in place of its
 * frames if it was kept with one. */
enum us_recalled us_chain_cache_recall(struct us_chain_cache *cache,
                                       const struct us_chain_query *query, struct us_sample *sample,
                                       struct us_frame *frames, uint32_t *number);
/* `number` may be null. */
void us_chain_cache_keep(struct us_chain_cache *cache, const struct us_chain_query *query,
                         const struct us_sample *sample, const uint32_t *number);
/* Once no worker runs. */
void us_chain_cache_free(struct us_chain_cache *cache);

#endif
