#include "pipeline/chain_cache.h"

#include "base/table.h"
#include "sys/read_mostly.h"

enum {
    SLOTS = 1 << 16,
    ENTRY_BYTES = 8 << 20,
    LONGEST_KEY = 2560,
    MOST_REGISTERS = 2, /* a link register repeats, and a whole set does not */
    /* If this many stacks have drawn few hits, most later ones are not worth their copy. */
    TRIAL = 2048,
    KEPT_AFTER_A_FAILED_TRIAL = 8, /* one in so many */
    RESULT_START = offsetof(struct us_sample, arch),
    RESULT_SIZE = sizeof(struct us_sample) - RESULT_START,
};

struct us_chain_cache_slot {
    uint32_t check; /* the hash's upper half, which is not zero */
    uint32_t offset;
};

/* Followed by the chain, the rest of the key, and the frames unless it has a number. */
struct entry {
    _Alignas(8) struct us_chain_key key;
    uint8_t result[RESULT_SIZE];
    uint32_t number;
    bool has_number;
};

static uint32_t check_of(uint64_t hash)
{
    return (uint32_t)(hash >> 32);
}

static bool same_key(const struct us_chain_key *left, const struct us_chain_key *right)
{
    return left->ip == right->ip && left->space_version == right->space_version &&
           left->pid == right->pid && left->event == right->event && left->misc == right->misc &&
           left->has_comm == right->has_comm && left->chain_size == right->chain_size &&
           left->rest_size == right->rest_size;
}

void us_chain_cache_prepare(const struct us_chain_cache *cache, const struct us_record *record,
                            const struct us_sample *sample, struct us_chain_query *query)
{
    const struct us_sample_fields *fields = &sample->fields;
    query->hash = 0;
    if (fields->stack.size || !fields->chain.count || fields->branches.count ||
        fields->intr_regs.present || fields->user_regs.values.count > MOST_REGISTERS)
        return;
    size_t chain_size = fields->chain.count * sizeof(uint64_t);
    query->chain = fields->chain.data;
    query->rest =
        fields->raw.size ? fields->raw.data + fields->raw.size : query->chain + chain_size;
    size_t rest_size = (size_t)(record->bytes.data + record->bytes.size - query->rest);
    if (chain_size + rest_size > LONGEST_KEY)
        return;
    query->key = (struct us_chain_key){.ip = fields->ip,
                                       .space_version = sample->space_version,
                                       .pid = record->pid,
                                       .event = sample->event->index,
                                       .misc = record->misc,
                                       .has_comm = sample->comm != NULL,
                                       .chain_size = (uint16_t)chain_size,
                                       .rest_size = (uint16_t)rest_size};
    uint64_t hash = fields->ip;
    for (size_t at = 0; at < chain_size; at += sizeof(uint64_t))
        hash = (hash << 7 | hash >> 57) +
               us_load64(query->chain + at, US_HOST_BIG_ENDIAN) * 0x9e3779b97f4a7c15U;
    query->hash = us_hash_pair(hash, sample->space_version << 32 ^ record->pid) | UINT64_C(1) << 63;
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

static const struct entry *likely_entry(const struct us_chain_cache *cache,
                                        const struct us_chain_query *query)
{
    const struct us_chain_cache_slot *slot =
        query->hash && cache->slots ? find_slot(cache, query->hash) : NULL;
    return slot && slot->check ? (const struct entry *)(cache->entries + slot->offset) : NULL;
}

void us_chain_cache_prefetch(const struct us_chain_cache *cache, const struct us_chain_query *query)
{
    const char *entry = (const char *)likely_entry(cache, query);
    if (!entry)
        return;
    size_t size = sizeof(struct entry) + query->key.chain_size + query->key.rest_size;
    for (size_t at = 0; at < size + US_CACHE_LINE - 8; at += US_CACHE_LINE)
        __builtin_prefetch(entry + at);
}

enum us_recalled us_chain_cache_recall(struct us_chain_cache *cache,
                                       const struct us_chain_query *query, struct us_sample *sample,
                                       struct us_frame *frames, uint32_t *number)
{
    const struct entry *entry = likely_entry(cache, query);
    if (!entry || !same_key(&entry->key, &query->key))
        return US_RECALLED_NOTHING;
    const uint8_t *chain = (const uint8_t *)(entry + 1), *rest = chain + query->key.chain_size;
    if (memcmp(chain, query->chain, query->key.chain_size) != 0 ||
        (query->key.rest_size && memcmp(rest, query->rest, query->key.rest_size) != 0))
        return US_RECALLED_NOTHING;
    cache->hits++;
    memcpy((char *)sample + RESULT_START, entry->result, RESULT_SIZE);
    if (entry->has_number) {
        *number = entry->number;
        return US_RECALLED_NUMBER;
    }
    memcpy(frames, rest + query->key.rest_size, sample->frame_count * sizeof *frames);
    return US_RECALLED_FRAMES;
}

static bool make_room(struct us_chain_cache *cache, size_t size)
{
    if (!cache->slots) {
        /* The margin is for prefetching past the last entry. */
        cache->entries = cache->entries ? cache->entries : malloc(ENTRY_BYTES + 2 * LONGEST_KEY);
        cache->slots = cache->entries ? us_table_alloc(SLOTS, sizeof *cache->slots) : NULL;
    } else if (cache->count >= SLOTS / 4 * 3 || size > ENTRY_BYTES - cache->used) {
        memset(cache->slots, 0, SLOTS * sizeof *cache->slots);
        cache->count = cache->used = cache->hits = 0;
    }
    return cache->slots;
}

static bool is_worth_keeping(const struct us_chain_cache *cache, uint64_t hash)
{
    return hash && (cache->count < TRIAL || cache->hits > cache->count / 4 ||
                    check_of(hash) % KEPT_AFTER_A_FAILED_TRIAL == 0);
}

/* The names of generated code, and so the number of its stack, depend on the time too. */
static bool has_generated_code(const struct us_sample *sample)
{
    for (uint32_t i = 0; i < sample->frame_count; i++)
        if (us_frame_is_generated(&sample->frames[i]))
            return true;
    return false;
}

void us_chain_cache_keep(struct us_chain_cache *cache, const struct us_chain_query *query,
                         const struct us_sample *sample, const uint32_t *number)
{
    if (!is_worth_keeping(cache, query->hash))
        return;
    const struct us_chain_key *key = &query->key;
    bool has_number = number && !has_generated_code(sample);
    size_t frames_size = has_number ? 0 : sample->frame_count * sizeof *sample->frames;
    size_t size = (sizeof(struct entry) + key->chain_size + key->rest_size + frames_size + 7) & ~7U;
    if (!make_room(cache, size))
        return;
    struct entry *entry = (struct entry *)(cache->entries + cache->used);
    *entry = (struct entry){*key, .number = has_number ? *number : 0, .has_number = has_number};
    memcpy(entry->result, (const char *)sample + RESULT_START, RESULT_SIZE);
    uint8_t *at = mempcpy(entry + 1, query->chain, key->chain_size);
    at = mempcpy(at, query->rest, key->rest_size);
    if (frames_size)
        memcpy(at, sample->frames, frames_size);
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
