/* The stacks that a worker has recovered from bare call chains. Most such samples repeat an earlier
 * one word for word. No result depends on what it holds: when it is full, it starts afresh. */
#ifndef US_PIPELINE_CHAIN_CACHE_H
#define US_PIPELINE_CHAIN_CACHE_H

#include "pipeline/pipeline.h"
#include "process/machine.h"

/* Start it zeroed, but for `ids`. */
struct us_chain_cache {
    atomic_uint_fast32_t *ids; /* the last stack id that any worker has used */
    struct us_chain_cache_slot *slots;
    size_t count;
    uint8_t *entries;
    size_t used;
};

/* Everything that a stack follows from, but the chain itself. */
struct us_chain_cache_key {
    uint64_t ip, version;
    const struct us_event *event;
    uint32_t life, pid;
    uint32_t misc, chain_length;
};

struct us_chain_cache_query {
    struct us_chain_cache_key key;
    uint64_t hash; /* zero when the sample holds more than a chain */
};

/* Also starts loading what us_chain_cache_recall() will look at. */
void us_chain_cache_prepare(const struct us_chain_cache *cache, const struct us_task_view *view,
                            uint16_t misc, const struct us_sample *sample,
                            struct us_chain_cache_query *query);
/* Some time after that, starts loading the rest. */
void us_chain_cache_prefetch(const struct us_chain_cache *cache,
                             const struct us_chain_cache_query *query);
/* Does the work of us_recover_stack() if it can. */
bool us_chain_cache_recall(const struct us_chain_cache *cache,
                           const struct us_chain_cache_query *query, struct us_sample *sample,
                           struct us_frame *frames);
/* Sets sample->stack_id if the stack is kept. */
void us_chain_cache_keep(struct us_chain_cache *cache, const struct us_chain_cache_query *query,
                         struct us_sample *sample, const struct us_frame *frames);
void us_chain_cache_free(struct us_chain_cache *cache);

#endif
