#include "pipeline/chain_cache.h"

#include "sys/read_mostly.h"

enum {
    SLOTS = 1 << 16,
    OFFSET_BITS = 20, /* of a slot, in units of 8 bytes */
    ENTRY_BYTES = 8 << OFFSET_BITS,
    LONGEST_KEY = 2560,
    MOST_REGISTERS = 2, /* a link register repeats, and a whole set does not */
    /* If this many stacks have drawn few hits, most later ones are not worth their copy. */
    TRIAL = 2048,
    KEPT_AFTER_A_FAILED_TRIAL = 8, /* one in so many */
    RESULT_START = offsetof(struct us_sample, arch),
    RESULT_SIZE = sizeof(struct us_sample) - RESULT_START,
};

/* An entry is written, and then published in a slot; it never changes again. */
struct us_chain_table {
    _Atomic uint32_t slots[SLOTS]; /* zero, or a check above an entry's offset */
    char padding[US_APART];
    atomic_size_t count, used; /* these go on past their limits */
    unsigned holders;          /* under the lock */
    char more_padding[US_APART];
    /* The margin is for prefetching past the last entry. */
    _Alignas(8) uint8_t entries[ENTRY_BYTES + 2 * LONGEST_KEY];
};

/* Followed by the chain, the rest of the key, and the frames unless it has a number. */
struct entry {
    _Alignas(8) struct us_chain_key key;
    uint8_t result[RESULT_SIZE];
    uint32_t number;
    bool has_number;
};

/* Never zero. */
static uint32_t check_of(uint64_t hash)
{
    return (uint32_t)(hash >> (32 + OFFSET_BITS));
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
    if (cache->table)
        __builtin_prefetch(&cache->table->slots[query->hash % SLOTS]);
}

/* The slot with this hash's check, or the free one where it would go. */
static inline _Atomic uint32_t *find_slot(struct us_chain_table *table, uint64_t hash,
                                          uint32_t *content)
{
    for (uint64_t index = hash;; index++) {
        _Atomic uint32_t *slot = &table->slots[index % SLOTS];
        *content = atomic_load_explicit(slot, memory_order_acquire);
        if (!*content || *content >> OFFSET_BITS == check_of(hash))
            return slot;
    }
}

static inline const struct entry *likely_entry(const struct us_chain_cache *cache,
                                               const struct us_chain_query *query)
{
    uint32_t content = 0;
    if (query->hash && cache->table)
        find_slot(cache->table, query->hash, &content);
    size_t offset = (size_t)(content % (1U << OFFSET_BITS)) * 8;
    return content ? (const struct entry *)(cache->table->entries + offset) : NULL;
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

/* The caller has the lock, or is the only thread left. */
static void release(struct us_chain_table *table)
{
    if (table && !--table->holders)
        free(table);
}

static struct us_chain_table *create_table(void)
{
    struct us_chain_table *table = malloc(sizeof *table);
    if (table) {
        memset(table, 0, offsetof(struct us_chain_table, entries));
        table->holders = 1;
    }
    return table;
}

/* Moves on from a table that is full, or from none. False when memory runs out. */
static bool take_next_table(struct us_chain_cache *cache)
{
    struct us_shared_chains *shared = cache->shared;
    pthread_mutex_lock(&shared->lock);
    struct us_chain_table *full = cache->table;
    if (shared->current == full) {
        shared->current = create_table();
        if (full)
            full->holders--; /* ours is left */
    }
    *cache = (struct us_chain_cache){shared, shared->current, 0, 0};
    if (cache->table)
        cache->table->holders++;
    release(full);
    pthread_mutex_unlock(&shared->lock);
    return cache->table;
}

/* Null when memory runs out, or the table is full; the next call then has a new one. */
static struct entry *reserve(struct us_chain_cache *cache, size_t size)
{
    if (!cache->table && !take_next_table(cache))
        return NULL;
    struct us_chain_table *table = cache->table;
    size_t offset = atomic_fetch_add_explicit(&table->used, size, memory_order_relaxed);
    size_t count = atomic_fetch_add_explicit(&table->count, 1, memory_order_relaxed);
    if (count < SLOTS / 4 * 3 && offset + size <= ENTRY_BYTES)
        return (struct entry *)(table->entries + offset);
    take_next_table(cache);
    return NULL;
}

static bool is_worth_keeping(const struct us_chain_cache *cache, uint64_t hash)
{
    return hash && (cache->kept < TRIAL || cache->hits > cache->kept / 4 ||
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
    struct entry *entry = reserve(cache, size);
    if (!entry)
        return;
    *entry = (struct entry){*key, .number = has_number ? *number : 0, .has_number = has_number};
    memcpy(entry->result, (const char *)sample + RESULT_START, RESULT_SIZE);
    uint8_t *at = mempcpy(entry + 1, query->chain, key->chain_size);
    at = mempcpy(at, query->rest, key->rest_size);
    if (frames_size)
        memcpy(at, sample->frames, frames_size);
    uint32_t replaced, offset = (uint32_t)((uint8_t *)entry - cache->table->entries);
    /* Of two workers that take one slot at once, one loses its entry, which does no harm. */
    atomic_store_explicit(find_slot(cache->table, query->hash, &replaced),
                          check_of(query->hash) << OFFSET_BITS | offset / 8, memory_order_release);
    cache->kept++;
}

void us_chain_cache_free(struct us_chain_cache *cache)
{
    release(cache->table);
}

void us_shared_chains_init(struct us_shared_chains *shared)
{
    shared->current = NULL;
    pthread_mutex_init(&shared->lock, NULL);
}

void us_shared_chains_free(struct us_shared_chains *shared)
{
    release(shared->current);
    pthread_mutex_destroy(&shared->lock);
}
