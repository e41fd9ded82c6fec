#include "unwind/cache.h"

#include "base/table.h"
#include "unwind/code/peek.h"
#include "unwind/shared_rules.h"
#include "unwind/start_code.h"

/* A rule is stored as a heading, the CFA, the PC, and the registers that are neither the same nor
 * lost. */
union us_cell {
    struct {
        uint64_t listed : US_REG_COUNT;
        uint64_t signal_frame : 1;
        uint64_t signed_return : 1;
        uint64_t outermost : 1;
        uint64_t switched_stack : 1;
        uint64_t doubtful : 1;
        uint64_t lost;
    } heading;
    struct us_place place;
};

/* The table is at most half full. At the limits it takes 8 MB, and the rules 16 MB. */
enum {
    FIRST_SLOTS = 256,
    MAX_SLOTS = 1 << 18,
    MAX_CELLS = 1 << 20,
    MAX_RULE_CELLS = US_REG_COUNT + 3,
};

/* Addresses that have one simple rule. Most of a function's body is one such stretch, so the next
 * address that is sampled there needs no table. It is filed under the block of the first. */
struct us_stretch {
    const struct us_module *module;
    uint64_t start;
    uint16_t size;
    uint8_t tag;
    struct us_simple_rule rule;
};

enum { STRETCHES = 1 << 13, BLOCK_BITS = 8, SHORTEST_STRETCH = 16, FURTHEST = 1 << BLOCK_BITS };

bool us_cache_init(struct us_cache *cache)
{
    *cache = (struct us_cache){.recent = calloc(US_RECENT_SLOTS, sizeof *cache->recent),
                               .entries = calloc(FIRST_SLOTS, sizeof *cache->entries),
                               .stretches = calloc(STRETCHES, sizeof *cache->stretches),
                               .mask = FIRST_SLOTS - 1};
    if (cache->recent && cache->stretches && cache->entries &&
        us_vec_reserve(&cache->cells, MAX_RULE_CELLS))
        return true;
    us_cache_free(cache);
    return false;
}

void us_cache_free(struct us_cache *cache)
{
    free(cache->recent);
    free(cache->entries);
    free(cache->stretches);
    us_vec_free(&cache->cells);
}

static void insert(struct us_cached *entries, size_t mask, const struct us_cached *entry)
{
    size_t i = us_cache_hash(entry->module, entry->address);
    while (entries[i & mask].module)
        i++;
    entries[i & mask] = *entry;
}

static bool grow(struct us_cache *cache)
{
    size_t slots = (cache->mask + 1) * 4;
    struct us_cached *entries = slots <= MAX_SLOTS ? us_table_alloc(slots, sizeof *entries) : NULL;
    if (!entries)
        return false;
    for (size_t i = 0; i <= cache->mask; i++)
        if (cache->entries[i].module)
            insert(entries, slots - 1, &cache->entries[i]);
    free(cache->entries);
    cache->entries = entries;
    cache->mask = slots - 1;
    return true;
}

static void make_room(struct us_cache *cache)
{
    size_t cells = cache->cells.count + MAX_RULE_CELLS;
    if (cells <= MAX_CELLS && us_vec_reserve(&cache->cells, cells) &&
        (cache->count <= cache->mask / 2 || grow(cache)))
        return;
    memset(cache->recent, 0, US_RECENT_SLOTS * sizeof *cache->recent);
    memset(cache->entries, 0, (cache->mask + 1) * sizeof *cache->entries);
    cache->count = cache->cells.count = 0;
}

static void store_rule(struct us_cache *cache, const struct us_rule *rule, struct us_cached *entry)
{
    union us_cell *cells = &cache->cells.items[cache->cells.count];
    size_t count = 1;
    cells[count++].place = rule->cfa;
    cells[count++].place = rule->pc;
    uint64_t listed = 0;
    uint64_t lost = 0;
    for (unsigned i = 0; i < US_REG_COUNT; i++) {
        if (rule->regs[i].kind == US_PLACE_UNKNOWN) {
            lost |= UINT64_C(1) << i;
        } else if (rule->regs[i].kind != US_PLACE_SAME) {
            listed |= UINT64_C(1) << i;
            cells[count++].place = rule->regs[i];
        }
    }
    cells[0] = (union us_cell){.heading = {listed & ((UINT64_C(1) << US_REG_COUNT) - 1),
                                           rule->signal_frame, rule->signed_return, rule->outermost,
                                           rule->switched_stack, rule->doubtful, lost}};
    entry->cell = cache->cells.count & (MAX_CELLS - 1);
    cache->cells.count += count;
}

void us_cache_rule(struct us_cache *cache, const struct us_cached *entry, struct us_rule *rule)
{
    if (entry->flags & US_CACHED_SIMPLE && entry->tag >> 3 == US_ASK_RULE) {
        struct us_site site = {entry->address, entry->tag & 1, (enum us_isa)(entry->tag >> 1 & 3)};
        entry = us_cache_get(cache, entry->module, site, US_ASK_WHOLE_RULE);
    }
    const union us_cell *head = &cache->cells.items[entry->cell];
    const union us_cell *cell = head + 3;
    *rule = (struct us_rule){.via = entry->via,
                             .signal_frame = head->heading.signal_frame,
                             .signed_return = head->heading.signed_return,
                             .outermost = head->heading.outermost,
                             .switched_stack = head->heading.switched_stack,
                             .doubtful = head->heading.doubtful,
                             .cfa = head[1].place,
                             .pc = head[2].place};
    for (uint64_t left = head->heading.listed; left; left &= left - 1)
        rule->regs[__builtin_ctzll(left)] = cell++->place;
    for (uint64_t left = head->heading.lost; left; left &= left - 1)
        rule->regs[__builtin_ctzll(left)].kind = US_PLACE_UNKNOWN;
}

/* The offset of a save slot from the caller's SP, which is `sp_from_cfa` from the CFA. */
static bool short_offset(const struct us_place *place, int64_t sp_from_cfa, int16_t *offset)
{
    int64_t wide = place->offset - sp_from_cfa;
    if (place->kind != US_PLACE_AT_CFA || wide < INT16_MIN || wide > INT16_MAX)
        return false;
    *offset = (int16_t)wide;
    return true;
}

/* Returns the flags that describe the short form of `rule`; none if it has no such form. */
static unsigned simplify(const struct us_arch *arch, const struct us_rule *rule,
                         struct us_cached *entry)
{
    const struct us_place *sp = &rule->regs[arch->sp];
    if (rule->signal_frame || rule->outermost || rule->cfa.kind != US_PLACE_REG ||
        (rule->cfa.reg != arch->sp && rule->cfa.reg != arch->fp) ||
        (sp->kind != US_PLACE_SAME && sp->kind != US_PLACE_CFA))
        return 0;
    int32_t sp_from_cfa = sp->kind == US_PLACE_CFA ? sp->offset : 0;
    if (__builtin_add_overflow(rule->cfa.offset, sp_from_cfa, &entry->sp_offset))
        return 0;

    unsigned flags = US_CACHED_SIMPLE;
    if (rule->pc.kind == US_PLACE_REG && rule->pc.reg == arch->lr && rule->pc.offset == 0)
        flags |= US_CACHED_RETURN_IN_LR;
    else if (!short_offset(&rule->pc, sp_from_cfa, &entry->pc_offset))
        return 0;
    if (arch->fp != US_REG_NONE && rule->regs[arch->fp].kind != US_PLACE_SAME)
        flags |= short_offset(&rule->regs[arch->fp], sp_from_cfa, &entry->fp_offset)
                     ? US_CACHED_SAVES_FP
                     : US_CACHED_LOSES_FP;
    if (rule->cfa.reg != arch->sp)
        flags |= US_CACHED_FROM_FP;
    return flags | (rule->signed_return && arch->signs_returns ? US_CACHED_SIGNED : 0);
}

static enum us_root ask_root(struct us_cache *cache, struct us_module *module, struct us_site site)
{
    struct us_rule rule;
    const struct us_cached *entry = us_cache_get(cache, module, site, US_ASK_RULE);
    if (entry->flags & US_CACHED_PLANTED)
        return US_ROOT_PLANTED;
    if (entry->answer != US_FOUND)
        return us_root_evidence(module, site, NULL);
    us_cache_rule(cache, entry, &rule);
    return us_root_evidence(module, site, &rule);
}

static enum us_found ask_entry(struct us_module *module, struct us_site key, struct us_rule *rule)
{
    int16_t distance = (int16_t)(key.address >> US_DISTANCE_SHIFT);
    key.address &= (UINT64_C(1) << US_DISTANCE_SHIFT) - 1;
    return us_code_rule_from(module, key, distance, rule);
}

enum { VIA_SHIFT = 12 }; /* in the marks of a shared rule, above the flags */

static struct us_simple_rule simple_rule_of(const struct us_cached *entry)
{
    return (struct us_simple_rule){entry->sp_offset, entry->pc_offset, entry->fp_offset,
                                   (uint16_t)(entry->via << VIA_SHIFT | entry->flags)};
}

static void take_simple_rule(struct us_cached *entry, struct us_simple_rule rule)
{
    *entry = (struct us_cached){
        entry->module,     entry->address,     rule.sp_offset,
        rule.pc_offset,    rule.fp_offset,     .flags = rule.marks & 0xfffU,
        .tag = entry->tag, .answer = US_FOUND, .via = rule.marks >> VIA_SHIFT & 15U};
}

static bool share(const struct us_cached *entry)
{
    return us_shared_rules_add(entry->module, entry->address, entry->tag, simple_rule_of(entry));
}

static bool find_shared(struct us_cached *entry)
{
    struct us_simple_rule rule;
    if (!us_shared_rules_find(entry->module, entry->address, entry->tag, &rule))
        return false;
    take_simple_rule(entry, rule);
    return true;
}

static struct us_stretch *stretch_for(const struct us_cache *cache, const struct us_cached *entry)
{
    uint64_t block = entry->address >> BLOCK_BITS;
    return &cache->stretches[(us_cache_hash(entry->module, block) ^ entry->tag) % STRETCHES];
}

static void keep_stretch(struct us_cache *cache, const struct us_cached *entry,
                         const struct us_rule *rule)
{
    uint32_t before = rule->holds_before < FURTHEST ? rule->holds_before : FURTHEST;
    uint32_t after = rule->holds_after < FURTHEST ? rule->holds_after : FURTHEST;
    if (after && before + after >= SHORTEST_STRETCH)
        *stretch_for(cache, entry) =
            (struct us_stretch){entry->module, entry->address - before, (uint16_t)(before + after),
                                entry->tag, simple_rule_of(entry)};
}

static bool find_in_stretch(const struct us_cache *cache, struct us_cached *entry,
                            struct us_site site)
{
    const struct us_stretch *stretch = stretch_for(cache, entry);
    if (stretch->module != entry->module || entry->address - stretch->start >= stretch->size ||
        stretch->tag != entry->tag || us_is_trampoline(entry->module, site))
        return false;
    take_simple_rule(entry, stretch->rule);
    return true;
}

/* `rule` may be null. */
static void keep(struct us_cache *cache, struct us_cached *entry, const struct us_rule *rule)
{
    make_room(cache);
    if (rule)
        store_rule(cache, rule, entry);
    insert(cache->entries, cache->mask, entry);
    cache->count++;
}

static bool find_kept(const struct us_cache *cache, struct us_cached *entry)
{
    for (size_t i = us_cache_hash(entry->module, entry->address);; i++) {
        const struct us_cached *kept = &cache->entries[i & cache->mask];
        if (!kept->module)
            return false;
        if (kept->address == entry->address && kept->module == entry->module &&
            kept->tag == entry->tag) {
            *entry = *kept;
            return true;
        }
    }
}

static void examine_return_address(struct us_cached *entry, struct us_site site)
{
    if (site.exact || entry->flags & US_CACHED_TRAMPOLINE)
        return;
    if (us_follows_call(entry->module, site)) {
        bool is_thunk =
            entry->module->arch->word_size == 4 &&
            us_code_follows_thunk(entry->module, (struct us_position){site.address, false});
        entry->flags |= is_thunk ? US_CACHED_FOLLOWS_THUNK : US_CACHED_FOLLOWS_CALL;
    } else if (us_is_planted_in_fiber(entry->module, site)) {
        /* Any rule that was found is that of the code before it. */
        entry->flags = US_CACHED_PLANTED;
        entry->answer = US_NOT_COVERED;
    }
}

static struct us_cached work_out(struct us_cache *cache, struct us_module *module,
                                 struct us_site site, enum us_question question)
{
    struct us_cached entry = {module, site.address, .tag = us_cache_tag(site, question) & 63};
    struct us_rule rule;
    bool disputed = false;
    unsigned answer = question == US_ASK_ROOT    ? (unsigned)ask_root(cache, module, site)
                      : question == US_ASK_ENTRY ? ask_entry(module, site, &rule)
                      : question == US_ASK_CODE  ? us_code_rule(module, site, &rule)
                                                 : us_first_rule(module, site, &rule, &disputed);
    entry.answer = answer & 7;

    unsigned flags = 0;
    if (question != US_ASK_ROOT && answer == US_FOUND) {
        entry.via = rule.via & 15U;
        /* A guess at an exact PC is not for the fast walk: the stack may know better. */
        bool is_guess = rule.via == US_VIA_CODE && rule.doubtful && site.exact;
        flags = disputed   ? US_CACHED_DISPUTED
                : is_guess ? 0
                           : simplify(module->arch, &rule, &entry);
        flags |= rule.signal_frame ? US_CACHED_TRAMPOLINE : 0;
        flags |= rule.outermost && !rule.switched_stack ? US_CACHED_OUTERMOST : 0;
    }
    entry.flags = flags & 0xfff;
    if (question == US_ASK_RULE && flags & US_CACHED_SIMPLE)
        keep_stretch(cache, &entry, &rule);
    if (question == US_ASK_RULE)
        examine_return_address(&entry, site);
    if (question != US_ASK_RULE || !(entry.flags & US_CACHED_SIMPLE) || !share(&entry))
        keep(cache, &entry, question != US_ASK_ROOT && answer == US_FOUND ? &rule : NULL);
    return entry;
}

/* Return addresses recur, so those are worth sharing even when their rule came cheap. */
static bool find_simple(const struct us_cache *cache, struct us_cached *entry, struct us_site site)
{
    if (site.exact)
        return find_in_stretch(cache, entry, site) || find_shared(entry);
    if (find_shared(entry))
        return true;
    if (!find_in_stretch(cache, entry, site))
        return false;
    examine_return_address(entry, site);
    if (entry->flags & US_CACHED_SIMPLE)
        share(entry);
    return true;
}

const struct us_cached *us_cache_fill(struct us_cache *cache, struct us_module *module,
                                      struct us_site site, enum us_question question)
{
    struct us_cached entry = {module, site.address, .tag = us_cache_tag(site, question) & 63};
    if (!(question == US_ASK_RULE && find_simple(cache, &entry, site)) && !find_kept(cache, &entry))
        entry = work_out(cache, module, site, question);
    size_t slot = us_cache_hash(module, site.address) % US_RECENT_SLOTS;
    /* Exact addresses seldom recur, so they only ever take the second place. */
    if (site.exact)
        slot ^= 1;
    else if (cache->recent[slot].module)
        cache->recent[slot ^ 1] = cache->recent[slot];
    cache->recent[slot] = entry;
    return &cache->recent[slot];
}

const struct us_cached *us_cache_find_caller(struct us_cache *cache, const struct us_cached *callee,
                                             struct us_module *module, struct us_site site)
{
    /* If the callee is displaced meanwhile the guess lands in another entry, where it does no harm.
     */
    size_t slot = (size_t)(callee - cache->recent);
    const struct us_cached *caller = us_cache_get(cache, module, site, US_ASK_RULE);
    cache->recent[slot].caller = (size_t)(caller - cache->recent) & (US_RECENT_SLOTS - 1);
    return caller;
}
