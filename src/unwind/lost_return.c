#include "unwind/lost_return.h"

#include "unwind/apply.h"
#include "unwind/code/peek.h"
#include "unwind/tables/fde.h"
#include "unwind/trial.h"

enum { MAX_CALLER_FRAME = 4096, MAX_CALLER_SIZE = 16384, MAX_CANDIDATES = 8 };

struct search {
    struct us_walk *walk;
    const struct us_activation *callee;
    struct us_function function; /* the callee's */
    struct us_rule rule;         /* of its frame, given the return address in the link register */
};

/* Where the caller's SP and registers are is known, so any return address gives a whole frame. */
static struct us_attempt return_to(const struct search *search, uint64_t address,
                                   struct us_activation *caller)
{
    struct us_activation callee = *search->callee;
    us_regs_set(&callee.regs, search->walk->snapshot->arch->lr, address);
    return us_apply(search->walk, &search->rule, &callee, caller);
}

static bool leads_to_callee(const struct search *search, struct us_module *module, uint64_t target)
{
    if (module == search->callee->frame.region->module && target == search->function.start)
        return true;
    const char *stub = module->name_at ? module->name_at(module->owner, target) : NULL;
    const char *name = search->function.name;
    size_t length = name ? strcspn(name, "@") : 0;
    return stub && length && strncmp(stub, name, length) == 0 && strcmp(stub + length, "@plt") == 0;
}

/* How many bytes the function that starts at `start` has; zero if nothing says. */
static uint64_t size_of_function(struct us_module *module, uint64_t start)
{
    struct us_function function;
    struct us_fde fde;
    if (module->function_at && module->function_at(module->owner, start, &function) &&
        function.size && function.start == start)
        return function.size;
    if (us_find_in_eh_frame(module, start, &fde) == US_FOUND)
        return fde.start == start ? fde.size : 0;
    return us_exidx_bounds(module, start, &function) && function.start == start ? function.size : 0;
}

/* Counts the calls to the callee, in the function that was called just before `outer`, whose frames
 * would return to `outer`. Leaves the last in `caller`. */
static unsigned count_suitable_calls(const struct search *search, const struct us_activation *outer,
                                     struct us_activation *caller)
{
    const struct us_region *region = outer->frame.region;
    struct us_module *module = region->module;
    struct us_position entry = {outer->frame.ip - region->bias, outer->isa == US_ISA_COMPACT};
    unsigned link, count = 0;
    uint64_t size =
        us_code_enter_call(module, &entry, &link) ? size_of_function(module, entry.address) : 0;
    unsigned step = module->arch->decoder->alignment;
    for (uint64_t offset = step; offset <= size && size <= MAX_CALLER_SIZE; offset += step) {
        struct us_position target = {entry.address + offset, entry.compact};
        uint64_t address = (entry.address + offset + region->bias) | entry.compact;
        struct us_activation candidate, next;
        struct us_walk trial = *search->walk;
        if (us_code_enter_call(module, &target, &link) &&
            leads_to_callee(search, module, target.address) &&
            return_to(search, address, &candidate).outcome == US_OUTCOME_CHECKED &&
            us_trial_step(&trial, &candidate, &next) && next.frame.ip == outer->frame.ip) {
            *caller = candidate;
            count++;
        }
    }
    return count;
}

static bool start_search(struct search *search)
{
    const struct us_activation *callee = search->callee;
    const struct us_arch *arch = search->walk->snapshot->arch;
    struct us_module *module = us_frame_module(arch, &callee->frame);
    if (!module || arch->lr == US_REG_NONE || !module->function_at ||
        us_ask(search->walk->cache, &callee->frame, callee->isa, US_ASK_CODE)->answer !=
            US_MALFORMED)
        return false;
    struct us_site site = {callee->frame.ip - callee->frame.region->bias, callee->frame.exact,
                           callee->isa};
    bool is_lost = module->function_at(module->owner, us_site_row(site), &search->function) &&
                   us_code_rule(module, site, &search->rule) == US_MALFORMED;
    search->rule.pc = (struct us_place){.kind = US_PLACE_REG, .reg = arch->lr};
    return is_lost && search->rule.cfa.kind == US_PLACE_REG;
}

bool us_deduce_lost_return(struct us_walk *walk, const struct us_activation *callee,
                           struct us_activation *caller)
{
    const struct us_snapshot *snapshot = walk->snapshot;
    const struct us_arch *arch = snapshot->arch;
    struct search search = {.walk = walk, .callee = callee};
    struct us_activation outer;
    if (!start_search(&search) || return_to(&search, 0, &outer).outcome != US_OUTCOME_ZERO)
        return false;

    uint64_t floor = outer.floor, word;
    for (unsigned slot = 0, candidates = 0;
         slot < MAX_CALLER_FRAME && candidates < MAX_CANDIDATES &&
         us_memory_read(&snapshot->stack, floor + slot, arch->word_size, arch->big_endian, &word);
         slot += arch->word_size) {
        if (!us_could_be_code(snapshot, word) ||
            return_to(&search, word, &outer).outcome != US_OUTCOME_CHECKED ||
            !us_frame_module(arch, &outer.frame))
            continue;
        candidates++;
        unsigned count = count_suitable_calls(&search, &outer, caller);
        if (count && us_try_out(walk, caller) == US_TRIAL_CONFIRMED)
            return count == 1;
    }
    return false;
}
