/* What has been worked out about each site, failures included. One thread owns a cache. Its small
 * table of recent entries is backed by the binaries' shared rules, and by a larger table for all
 * other answers. No result depends on what these hold: when the larger is full, or memory runs out,
 * it forgets everything and goes on. */
#ifndef US_UNWIND_CACHE_H
#define US_UNWIND_CACHE_H

#include "base/vec.h"
#include "unwind/root.h"
#include "unwind/stack.h"

enum us_question {
    US_ASK_RULE,       /* us_first_rule */
    US_ASK_CODE,       /* us_code_rule: a second opinion on a table */
    US_ASK_ROOT,       /* us_root_evidence */
    US_ASK_WHOLE_RULE, /* as the first, of a site whose rule is simple: the other registers too */
    US_ASK_ENTRY,      /* us_code_rule_from; see us_ask_entry */
};

enum {
    US_CACHED_FOLLOWS_CALL = 1 << 0,
    US_CACHED_TRAMPOLINE = 1 << 1,
    US_CACHED_DISPUTED = 1 << 2,
    US_CACHED_OUTERMOST = 1 << 3,
    /* The rule needs SP, the frame pointer and the link register at most, and the entry's own
     * offsets give all of it that concerns those. The flags below qualify them. */
    US_CACHED_SIMPLE = 1 << 4,
    US_CACHED_FROM_FP = 1 << 5,
    US_CACHED_RETURN_IN_LR = 1 << 6,
    US_CACHED_SAVES_FP = 1 << 7,
    US_CACHED_LOSES_FP = 1 << 8,
    US_CACHED_SIGNED = 1 << 9,
    US_CACHED_PLANTED = 1 << 10, /* the first return address of a fiber; there is no rule */
    /* In place of the first. A register is left holding such an address, and is then saved. */
    US_CACHED_FOLLOWS_THUNK = 1 << 11,
};

struct us_cached {
    struct us_module *module; /* null in a free slot */
    uint64_t address;
    int32_t sp_offset;            /* the caller's SP, from SP or the frame pointer */
    int16_t pc_offset, fp_offset; /* the save slots, from the caller's SP */
    unsigned flags : 12;
    unsigned cell : 20;  /* where the whole rule is, unless it is simple */
    unsigned tag : 6;    /* the rest of the key */
    unsigned answer : 3; /* enum us_found, or enum us_root */
    unsigned via : 4;
    unsigned caller : 19; /* the recent slot that held the caller's entry last time: only a guess */
};

enum { US_RECENT_SLOTS = 1 << 13 };

struct us_cache {
    struct us_cached *recent; /* an entry is in the slot of its hash, or the neighbour of that */
    struct us_cached *entries;
    size_t mask, count;
    US_VEC(union us_cell) cells;
    struct us_stretch *stretches;
};

bool us_cache_init(struct us_cache *cache);
void us_cache_free(struct us_cache *cache);

const struct us_cached *us_cache_fill(struct us_cache *cache, struct us_module *module,
                                      struct us_site site, enum us_question question);

static inline unsigned us_cache_tag(struct us_site site, enum us_question question)
{
    return question << 3 | site.isa << 1 | site.exact;
}

static inline size_t us_cache_hash(const struct us_module *module, uint64_t address)
{
    return (size_t)((address + (uintptr_t)module) * 0x9e3779b97f4a7c15U >> 40);
}

static inline bool us_cache_matches(const struct us_cached *entry, const struct us_module *module,
                                    struct us_site site, enum us_question question)
{
    return entry->address == site.address && entry->module == module &&
           entry->tag == us_cache_tag(site, question);
}

/* Never null. The entry holds until the next call. */
static inline const struct us_cached *us_cache_get(struct us_cache *cache, struct us_module *module,
                                                   struct us_site site, enum us_question question)
{
    size_t slot = us_cache_hash(module, site.address) % US_RECENT_SLOTS;
    if (us_cache_matches(&cache->recent[slot], module, site, question))
        return &cache->recent[slot];
    if (us_cache_matches(&cache->recent[slot ^ 1], module, site, question))
        return &cache->recent[slot ^ 1];
    return us_cache_fill(cache, module, site, question);
}

/* us_cache_get for the site of a frame, which must be in a binary. */
static inline const struct us_cached *us_ask(struct us_cache *cache, const struct us_frame *frame,
                                             enum us_isa isa, enum us_question question)
{
    struct us_site site = {frame->ip - frame->region->bias, frame->exact, isa};
    return us_cache_get(cache, frame->region->module, site, question);
}

enum { US_DISTANCE_SHIFT = 48 };

/* The entry's distance is part of the key, above the address. Null where that leaves no room. */
static inline const struct us_cached *us_ask_entry(struct us_cache *cache,
                                                   const struct us_frame *frame, enum us_isa isa,
                                                   int64_t distance)
{
    struct us_site site = {frame->ip - frame->region->bias, frame->exact, isa};
    if (site.address >> US_DISTANCE_SHIFT)
        return NULL;
    site.address |= (uint64_t)distance << US_DISTANCE_SHIFT;
    return us_cache_get(cache, frame->region->module, site, US_ASK_ENTRY);
}

/* Looks up the rule at `callee`'s return address, and remembers it as the next guess. */
__attribute__((cold)) const struct us_cached *us_cache_find_caller(struct us_cache *cache,
                                                                   const struct us_cached *callee,
                                                                   struct us_module *module,
                                                                   struct us_site site);

/* The same, but tries the last guess first. When that is right, the CPU can go on to the next frame
 * without waiting for the return address to be loaded and hashed. */
static inline const struct us_cached *us_cache_get_caller(struct us_cache *cache,
                                                          const struct us_cached *callee,
                                                          struct us_module *module,
                                                          struct us_site site)
{
    const struct us_cached *guess = &cache->recent[callee->caller];
    if (__builtin_expect(us_cache_matches(guess, module, site, US_ASK_RULE), 1))
        return guess;
    return us_cache_find_caller(cache, callee, module, site);
}

/* The whole rule of an entry whose answer is US_FOUND. Other entries may not outlast this. */
void us_cache_rule(struct us_cache *cache, const struct us_cached *entry, struct us_rule *rule);

#endif
