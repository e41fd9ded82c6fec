#include "unwind/entry_search.h"

#include "base/error.h"
#include "unwind/apply.h"
#include "unwind/code/peek.h"
#include "unwind/frame_pointer.h"
#include "unwind/sources.h"

enum { MAX_FRAME = 16384, MAX_CANDIDATES = 12, MAX_DISTANCE = 16384 };
enum { ARGUMENTS = 16 /* bytes, as they are aligned */, MAX_UNDROPPED = 2 };

/* Where the call that ends at `raw` went, if that is a little way before the callee's PC. */
static bool find_target(const struct us_arch *arch, const struct us_frame *callee, uint64_t raw,
                        struct us_position *target)
{
    const struct us_region *region = callee->region;
    *target = (struct us_position){(raw & arch->code_mask) - region->bias,
                                   us_return_isa(arch, raw) == US_ISA_COMPACT};
    unsigned link;
    return us_code_enter_call(region->module, target, &link) &&
           us_frame_site(callee) - region->bias - target->address < MAX_DISTANCE;
}

static bool step_from(struct us_walk *walk, const struct us_activation *callee, enum us_isa isa,
                      int64_t distance, bool surely, struct us_activation *caller)
{
    const struct us_cached *entry = us_ask_entry(walk->cache, &callee->frame, isa, distance);
    struct us_rule rule;
    if (!entry || entry->answer != US_FOUND)
        return false;
    us_cache_rule(walk->cache, entry, &rule);
    if (surely && rule.doubtful)
        return false;
    /* The way from the entry may have led through calls that never return, and so never drop their
     * arguments. */
    const struct us_arch *arch = walk->snapshot->arch;
    bool may_be_less = arch->decoder->callees_may_pop && distance != US_GUESS_THE_ENTRY &&
                       !surely && rule.cfa.kind == US_PLACE_REG && rule.cfa.reg == arch->sp;
    for (unsigned i = 0; i <= (may_be_less ? MAX_UNDROPPED : 0); i++, rule.cfa.offset -= ARGUMENTS)
        if (us_apply(walk, &rule, callee, caller).outcome == US_OUTCOME_CHECKED)
            return true;
    return false;
}

static bool try_candidate(struct us_walk *walk, const struct us_activation *callee, uint64_t raw,
                          bool surely, unsigned *tried, struct us_activation *caller)
{
    const struct us_arch *arch = walk->snapshot->arch;
    const struct us_region *region = callee->frame.region;
    raw = arch->signs_returns ? us_strip_signature(walk->snapshot, raw) : raw;
    if (raw <= region->start || raw > region->end)
        return false;
    ++*tried;
    struct us_position entry, confirmed;
    if (!find_target(arch, &callee->frame, raw, &entry))
        return false;
    /* A sampled PC does not tell its instruction set, but the call does. */
    enum us_isa isa =
        callee->isa == US_ISA_UNKNOWN ? us_return_isa(arch, entry.compact) : callee->isa;
    int64_t distance = (int64_t)(callee->frame.ip - region->bias - entry.address);
    return step_from(walk, callee, isa, distance, surely, caller) &&
           caller->frame.region == region &&
           find_target(arch, &callee->frame, caller->regs.pc, &confirmed) &&
           confirmed.address == entry.address;
}

bool us_step_from_called_entry(struct us_walk *walk, const struct us_activation *callee,
                               bool surely, struct us_activation *caller)
{
    const struct us_snapshot *snapshot = walk->snapshot;
    const struct us_arch *arch = snapshot->arch;
    unsigned tried = 0;
    unsigned millicode = arch->decoder->millicode_link;
    const unsigned links[] = {millicode ? millicode : US_REG_NONE, arch->lr};
    for (size_t i = 0; i < US_COUNT_OF(links) && callee->frame.exact; i++)
        if (us_regs_has(&callee->regs, links[i]) &&
            try_candidate(walk, callee, callee->regs.value[links[i]], surely, &tried, caller))
            return true;
    uint64_t word;
    for (unsigned slot = 0; slot < MAX_FRAME && tried < MAX_CANDIDATES &&
                            us_memory_read(&snapshot->stack, callee->floor + slot, arch->word_size,
                                           arch->big_endian, &word);
         slot += arch->word_size)
        if (try_candidate(walk, callee, word, surely, &tried, caller))
            return true;
    return false;
}

bool us_step_from_likely_entry(struct us_walk *walk, const struct us_activation *callee,
                               struct us_activation *caller)
{
    return step_from(walk, callee, callee->isa, US_GUESS_THE_ENTRY, false, caller) &&
           !us_skips_a_frame(walk->snapshot->arch, callee, caller);
}
