/* What one thread has worked out about each site, failures included. No result depends on what the
 * cache holds: when it is full, or memory runs out, it forgets everything and goes on. */
#ifndef US_UNWIND_CACHE_H
#define US_UNWIND_CACHE_H

#include "base/vec.h"
#include "unwind/root.h"

enum us_question {
    US_ASK_RULE, /* us_first_rule */
    US_ASK_CODE, /* us_code_rule: a second opinion on a table */
    US_ASK_ROOT, /* us_root_evidence */
};

enum {
    US_ENTRY_FOLLOWS_CALL = 1 << 0,
    US_ENTRY_TRAMPOLINE = 1 << 1,
    US_ENTRY_DISPUTED = 1 << 2,
    US_ENTRY_OUTERMOST = 1 << 3,
    /* The rule needs SP, the frame pointer and the link register at most, and the entry's own
     * offsets give all of it that concerns those. The flags below qualify them. */
    US_ENTRY_SIMPLE = 1 << 4,
    US_ENTRY_FROM_FP = 1 << 5,
    US_ENTRY_RETURN_IN_LR = 1 << 6,
    US_ENTRY_SAVES_FP = 1 << 7,
    US_ENTRY_LOSES_FP = 1 << 8,
    US_ENTRY_SIGNED = 1 << 9,
};

struct us_entry {
    const struct us_module *module; /* null in a free slot */
    uint64_t address;
    int32_t sp_offset;            /* the caller's SP, from SP or the frame pointer */
    int16_t pc_offset, fp_offset; /* the save slots, from the caller's SP */
    unsigned cell : 24;           /* where the whole rule is */
    unsigned via : 4;
    unsigned answer : 4; /* enum us_found, or enum us_root */
    uint16_t flags;
    uint16_t tag; /* the rest of the key */
};

struct us_cache {
    struct us_entry *entries;
    size_t mask, count;
    US_VEC(union us_cell) cells;
};

bool us_cache_init(struct us_cache *cache);
void us_cache_free(struct us_cache *cache);

const struct us_entry *us_cache_fill(struct us_cache *cache, struct us_module *module,
                                     struct us_site site, enum us_question question);

static inline uint16_t us_cache_tag(struct us_site site, enum us_question question)
{
    return (uint16_t)(question << 3 | site.isa << 1 | site.exact);
}

static inline size_t us_cache_hash(const struct us_module *module, uint64_t address)
{
    return (size_t)((address + (uintptr_t)module) * 0x9e3779b97f4a7c15U >> 40);
}

/* Never null. The entry holds until the next call. */
static inline const struct us_entry *us_cache_get(struct us_cache *cache, struct us_module *module,
                                                  struct us_site site, enum us_question question)
{
    uint16_t tag = us_cache_tag(site, question);
    for (size_t i = us_cache_hash(module, site.address);; i++) {
        const struct us_entry *entry = &cache->entries[i & cache->mask];
        if (entry->address == site.address && entry->module == module && entry->tag == tag)
            return entry;
        if (!entry->module)
            return us_cache_fill(cache, module, site, question);
    }
}

/* The whole rule of an entry whose answer is US_FOUND. */
void us_cache_rule(const struct us_cache *cache, const struct us_entry *entry,
                   struct us_rule *rule);

#endif
