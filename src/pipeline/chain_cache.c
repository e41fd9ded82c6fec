#include "pipeline/chain_cache.h"

#include "base/table.h"
#include "source/format.h"

enum { SLOTS = 1 << 16, ENTRY_BYTES = 12 << 20, LONGEST_CHAIN = 256 };

struct us_chain_cache_slot {
    uint32_t check; /* the hash's upper half, made nonzero */
    uint32_t offset;
};

/* Followed by the chain, then the frames. */
struct entry {
    _Alignas(8) struct us_chain_cache_key key;
    const struct us_arch *arch;
    uint32_t stack_id;
    uint16_t frame_count, kernel_count;
    uint8_t end;
    bool caller_missing;
};

static uint32_t check_of(uint64_t hash)
{
    return (uint32_t)(hash >> 32) | 1;
}

static bool same_key(const struct us_chain_cache_key *left, const struct us_chain_cache_key *right)
{
    return left->ip == right->ip && left->version == right->version &&
           left->event == right->event && left->life == right->life && left->pid == right->pid &&
           left->misc == right->misc && left->chain_length == right->chain_length;
}

void us_chain_cache_prepare(const struct us_chain_cache *cache, const struct us_task_view *view,
                            uint16_t misc, const struct us_sample *sample,
                            struct us_chain_cache_query *query)
{
    const struct us_sample_fields *fields = &sample->fields;
    query->hash = query->key.chain_length = 0;
    if (fields->user_regs.present || fields->intr_regs.present || fields->branches.count ||
        fields->trailer.present || fields->chain.count > LONGEST_CHAIN)
        return;
    query->key =
        (struct us_chain_cache_key){fields->ip,  view->version, sample->event,      view->life,
                                    fields->pid, misc,          fields->chain.count};
    uint64_t hash = fields->ip;
    for (uint32_t i = 0; i < fields->chain.count; i++)
        hash = (hash << 7 | hash >> 57) * 0x9e3779b97f4a7c15U + us_word(fields->chain, i);
    query->hash = us_hash_pair(hash, view->version << 32 ^ view->life) | UINT64_C(1) << 63;
    if (cache->slots)
        __builtin_prefetch(&cache->slots[query->hash % SLOTS]);
}

/* The slot with this hash, or the free one where it would go. */
static struct us_chain_cache_slot *find_slot(const struct us_chain_cache *cache, uint64_t hash)
{
    for (uint64_t index = hash;; index++) {
        struct us_chain_cache_slot *slot = &cache->slots[index % SLOTS];
        if (!slot->check || slot->check == check_of(hash))
            return slot;
    }
}

void us_chain_cache_prefetch(const struct us_chain_cache *cache,
                             const struct us_chain_cache_query *query)
{
    const struct us_chain_cache_slot *slot =
        query->hash && cache->slots ? find_slot(cache, query->hash) : NULL;
    size_t size = sizeof(struct entry) + query->key.chain_length * (8 + sizeof(struct us_frame));
    for (size_t at = 0; slot && slot->check && at < size && slot->offset + at < cache->used;
         at += 64)
        __builtin_prefetch(cache->entries + slot->offset + at);
}

bool us_chain_cache_recall(const struct us_chain_cache *cache,
                           const struct us_chain_cache_query *query, struct us_sample *sample,
                           struct us_frame *frames)
{
    const struct us_chain_cache_slot *slot =
        query->hash && cache->slots ? find_slot(cache, query->hash) : NULL;
    if (!slot || !slot->check)
        return false;
    const struct entry *entry = (const struct entry *)(cache->entries + slot->offset);
    const uint8_t *chain = (const uint8_t *)(entry + 1);
    size_t chain_size = query->key.chain_length * sizeof(uint64_t);
    if (!same_key(&entry->key, &query->key) ||
        (chain_size && memcmp(chain, sample->fields.chain.data, chain_size) != 0))
        return false;
    memcpy(frames, chain + chain_size, entry->frame_count * sizeof *frames);
    sample->arch = entry->arch;
    sample->stack_id = entry->stack_id;
    sample->frame_count = entry->frame_count;
    sample->kernel_count = entry->kernel_count;
    sample->end = (enum us_end)entry->end;
    sample->caller_missing = entry->caller_missing;
    sample->dump_needed = 0;
    sample->stack_pointer = 0;
    return true;
}

static bool make_room(struct us_chain_cache *cache, size_t size)
{
    if (!cache->slots) {
        cache->entries = cache->entries ? cache->entries : malloc(ENTRY_BYTES);
        cache->slots = cache->entries ? us_table_alloc(SLOTS, sizeof *cache->slots) : NULL;
    } else if (cache->count >= SLOTS / 4 * 3 || size > ENTRY_BYTES - cache->used) {
        memset(cache->slots, 0, SLOTS * sizeof *cache->slots);
        cache->count = cache->used = 0;
    }
    return cache->slots;
}

void us_chain_cache_keep(struct us_chain_cache *cache, const struct us_chain_cache_query *query,
                         struct us_sample *sample, const struct us_frame *frames)
{
    size_t chain_size = sample->fields.chain.count * sizeof(uint64_t);
    size_t frames_size = sample->frame_count * sizeof *frames;
    size_t size = (sizeof(struct entry) + chain_size + frames_size + 7) / 8 * 8;
    if (!query->hash || !make_room(cache, size))
        return;
    /* The names of generated code depend on the time too. */
    bool names_can_change = false;
    for (uint32_t i = 0; i < sample->frame_count; i++)
        names_can_change |= us_frame_is_generated(&frames[i]);
    if (!names_can_change && atomic_load(cache->ids) < INT32_MAX)
        sample->stack_id = (uint32_t)atomic_fetch_add(cache->ids, 1) + 1;

    struct entry *entry = (struct entry *)(cache->entries + cache->used);
    *entry = (struct entry){query->key,
                            sample->arch,
                            sample->stack_id,
                            (uint16_t)sample->frame_count,
                            (uint16_t)sample->kernel_count,
                            (uint8_t)sample->end,
                            sample->caller_missing};
    uint8_t *chain = (uint8_t *)(entry + 1);
    if (chain_size)
        memcpy(chain, sample->fields.chain.data, chain_size);
    memcpy(chain + chain_size, frames, frames_size);
    *find_slot(cache, query->hash) =
        (struct us_chain_cache_slot){check_of(query->hash), (uint32_t)cache->used};
    cache->count++;
    cache->used += size;
}

void us_chain_cache_free(struct us_chain_cache *cache)
{
    free(cache->slots);
    free(cache->entries);
}
