/* The stacks that a worker has recovered from bare call chains. Most such samples repeat an earlier
 * one word for word. No result depends on what it holds: when it is full, it starts afresh. */
#ifndef US_PROFILE_MEMO_H
#define US_PROFILE_MEMO_H

#include "process/machine.h"
#include "profile/profile.h"

/* Start it zeroed, but for `ids`. */
struct us_memo {
    atomic_uint_fast32_t *ids; /* the last stack id that any worker has used */
    struct us_memo_slot *slots;
    size_t count;
    uint8_t *entries;
    size_t used;
};

/* Everything that a stack follows from, but the chain itself. */
struct us_memo_key {
    uint64_t ip, version;
    const struct us_event *event;
    uint32_t life, pid;
    uint32_t misc, chain_length;
};

struct us_memo_query {
    struct us_memo_key key;
    uint64_t hash; /* zero when the sample holds more than a chain */
};

/* Also starts loading what us_memo_recall() will look at. */
void us_memo_prepare(const struct us_memo *memo, const struct us_task_view *view, uint16_t misc,
                     const struct us_sample *sample, struct us_memo_query *query);
/* Some time after that, starts loading the rest. */
void us_memo_prefetch(const struct us_memo *memo, const struct us_memo_query *query);
/* Does the work of us_recover_stack() if it can. */
bool us_memo_recall(const struct us_memo *memo, const struct us_memo_query *query,
                    struct us_sample *sample, struct us_frame *frames);
/* Sets sample->stack_id if the stack is kept. */
void us_memo_keep(struct us_memo *memo, const struct us_memo_query *query, struct us_sample *sample,
                  const struct us_frame *frames);
void us_memo_free(struct us_memo *memo);

#endif
