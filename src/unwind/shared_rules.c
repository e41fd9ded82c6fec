#include "unwind/shared_rules.h"

#include "base/table.h"

#include <stdlib.h>

/* At the limit, the tables of a binary take 11 MB. */
enum { FIRST_SLOTS = 1 << 9, MOST_SLOTS = 1 << 19, GROWTH = 4, LONGEST_PROBE = 32 };

/* A slot is claimed, filled, and then published with its tag and marks; it never changes again. */
enum { FREE = 0, CLAIMED = 1, PUBLISHED = 2, TAG_SHIFT = 8, MARKS_SHIFT = 16 };

struct slot {
    _Atomic uint32_t state;
    uint32_t offset; /* from the module's first segment */
    int32_t sp_offset;
    int16_t pc_offset, fp_offset;
};

/* A table that was outgrown stays, since other threads may still be searching it. */
struct us_shared_rules {
    struct us_shared_rules *outgrown;
    struct slot *slots;
    uint32_t mask;
    char padding[128];
    _Atomic uint32_t count;
    atomic_uint growing; /* exchanging a byte needs libatomic on riscv64 */
};

static bool offset_of(const struct us_module *module, uint64_t address, uint32_t *offset)
{
    uint64_t wide = address - (module->segment_count ? module->segments[0].address : 0);
    *offset = (uint32_t)wide;
    return wide <= UINT32_MAX;
}

static struct slot *slot_at(const struct us_shared_rules *table, uint32_t offset, uint32_t probe)
{
    return &table->slots[((uint32_t)(offset * 0x9e3779b97f4a7c15U >> 32) + probe) & table->mask];
}

bool us_shared_rules_find(const struct us_module *module, uint64_t address, unsigned tag,
                          struct us_simple_rule *rule)
{
    const struct us_shared_rules *table =
        atomic_load_explicit(&module->shared_rules, memory_order_acquire);
    uint32_t offset;
    if (!table || !offset_of(module, address, &offset))
        return false;
    for (uint32_t probe = 0; probe < LONGEST_PROBE; probe++) {
        const struct slot *slot = slot_at(table, offset, probe);
        uint32_t state = atomic_load_explicit(&slot->state, memory_order_acquire);
        if (state == FREE)
            break;
        if ((uint16_t)state == (tag << TAG_SHIFT | PUBLISHED) && slot->offset == offset) {
            *rule = (struct us_simple_rule){slot->sp_offset, slot->pc_offset, slot->fp_offset,
                                            (uint16_t)(state >> MARKS_SHIFT)};
            return true;
        }
    }
    return false;
}

static void publish(struct slot *slot, const struct slot *filled, uint32_t state)
{
    slot->offset = filled->offset;
    slot->sp_offset = filled->sp_offset;
    slot->pc_offset = filled->pc_offset;
    slot->fp_offset = filled->fp_offset;
    atomic_store_explicit(&slot->state, state, memory_order_release);
}

static void free_table(struct us_shared_rules *table)
{
    free(table->slots);
    free(table);
}

/* `outgrown` may be null. */
static struct us_shared_rules *create_table(struct us_shared_rules *outgrown)
{
    uint32_t slots = outgrown ? (outgrown->mask + 1) * GROWTH : FIRST_SLOTS, count = 0;
    struct us_shared_rules *table = calloc(1, sizeof *table);
    if (!table || !(table->slots = us_table_alloc(slots, sizeof *table->slots))) {
        free(table);
        return NULL;
    }
    table->outgrown = outgrown;
    table->mask = slots - 1;
    for (uint32_t i = 0; outgrown && i <= outgrown->mask; i++) {
        const struct slot *old = &outgrown->slots[i];
        uint32_t state = atomic_load_explicit(&old->state, memory_order_acquire), probe = 0;
        if (!(state & PUBLISHED))
            continue;
        while (
            atomic_load_explicit(&slot_at(table, old->offset, probe)->state, memory_order_relaxed))
            probe++;
        publish(slot_at(table, old->offset, probe), old, state);
        count++;
    }
    atomic_init(&table->count, count);
    return table;
}

/* Null when there is none. */
static struct us_shared_rules *table_with_room(struct us_module *module)
{
    struct us_shared_rules *table =
        atomic_load_explicit(&module->shared_rules, memory_order_acquire);
    if (table && atomic_load_explicit(&table->count, memory_order_relaxed) < table->mask / 4 * 3)
        return table;
    if (table && (table->mask >= MOST_SLOTS / GROWTH || atomic_exchange(&table->growing, true)))
        return NULL;
    struct us_shared_rules *grown = create_table(table);
    if (!grown || atomic_compare_exchange_strong(&module->shared_rules, &table, grown))
        return grown;
    free_table(grown);
    return table;
}

bool us_shared_rules_add(struct us_module *module, uint64_t address, unsigned tag,
                         struct us_simple_rule rule)
{
    struct slot filled = {FREE, 0, rule.sp_offset, rule.pc_offset, rule.fp_offset};
    struct us_shared_rules *table =
        offset_of(module, address, &filled.offset) ? table_with_room(module) : NULL;
    for (uint32_t probe = 0; table && probe < LONGEST_PROBE; probe++) {
        struct slot *slot = slot_at(table, filled.offset, probe);
        uint32_t state = atomic_load_explicit(&slot->state, memory_order_relaxed);
        if (state == FREE && atomic_compare_exchange_strong(&slot->state, &state, CLAIMED)) {
            publish(slot, &filled,
                    (uint32_t)rule.marks << MARKS_SHIFT | tag << TAG_SHIFT | PUBLISHED);
            atomic_fetch_add_explicit(&table->count, 1, memory_order_relaxed);
            return true;
        }
    }
    return false;
}

void us_shared_rules_free(struct us_module *module)
{
    for (struct us_shared_rules *table = atomic_exchange(&module->shared_rules, NULL), *outgrown;
         table; table = outgrown) {
        outgrown = table->outgrown;
        free_table(table);
    }
}
