/* A function that keeps no frame pointer leaves an outer frame's in the register, and that one
 * passes the checks of every step. Those here look for the frames in between. */
#include "unwind/frame_pointer.h"

#include "unwind/call_site.h"

enum { MAX_UNSEEN_FRAME = 2048 };

bool us_skips_a_frame(const struct us_arch *arch, const struct us_activation *callee,
                      const struct us_activation *caller)
{
    return !caller->frame.trampoline && us_frame_module(arch, &caller->frame) &&
           us_calls_another_function(&caller->frame, caller->isa, &callee->frame);
}

/* Whether `value` might be the address to which `callee` returns. */
static bool could_return_to(struct us_walk *walk, const struct us_activation *callee,
                            uint64_t value)
{
    const struct us_snapshot *snapshot = walk->snapshot;
    const struct us_arch *arch = snapshot->arch;
    value = arch->signs_returns ? us_strip_signature(snapshot, value) : value;
    struct us_frame frame = {.ip = value & arch->code_mask};
    if (!us_could_be_code(snapshot, frame.ip))
        return false;
    frame.region = us_walk_region(walk, frame.ip);
    if (!us_frame_module(arch, &frame))
        return frame.region != NULL;
    enum us_isa isa = us_return_isa(arch, value);
    unsigned flags = us_ask(walk->cache, &frame, isa, US_ASK_RULE)->flags;
    return flags & US_CACHED_TRAMPOLINE ||
           (flags & US_CACHED_FOLLOWS_CALL &&
            !us_calls_another_function(&frame, isa, &callee->frame));
}

uint64_t us_first_return_slot(struct us_walk *walk, const struct us_activation *callee,
                              uint64_t size)
{
    const struct us_arch *arch = walk->snapshot->arch;
    uint64_t word;
    for (uint64_t slot = 0; slot < size; slot += arch->word_size)
        if (us_memory_read(&walk->snapshot->stack, callee->floor + slot, arch->word_size,
                           arch->big_endian, &word) &&
            could_return_to(walk, callee, word))
            return slot;
    return size;
}

/* Whether some other address than `caller` might be the callee's return address. A frame that was
 * passed over leaves one in the link register, or on the stack beneath the frame record. A stale
 * address looks the same, and costs us the rest of the stack. */
static bool has_rival(struct us_walk *walk, const struct us_activation *callee,
                      const struct us_activation *caller)
{
    const struct us_arch *arch = walk->snapshot->arch;
    if (callee->frame.exact && arch->lr != US_REG_NONE) {
        if (!us_regs_has(&callee->regs, arch->lr))
            return true;
        uint64_t link = callee->regs.value[arch->lr];
        if (us_strip_signature(walk->snapshot, link) != caller->frame.ip &&
            could_return_to(walk, callee, link))
            return true;
    }
    if (us_has_back_chain(arch))
        return false;
    uint64_t own_slot = caller->floor - callee->floor - arch->word_size;
    return own_slot > MAX_UNSEEN_FRAME || us_first_return_slot(walk, callee, own_slot) < own_slot;
}

/* A stale link register points into the function itself. So one that follows a call in another
 * mapping is the caller, whether or not there is a frame record yet. */
static bool follow_link_register(struct us_walk *walk, const struct us_activation *callee,
                                 struct us_activation *caller)
{
    const struct us_arch *arch = walk->snapshot->arch;
    if (!callee->frame.exact || !us_regs_has(&callee->regs, arch->lr))
        return false;
    struct us_rule rule = *arch->frame_pointer_rule;
    rule.cfa = (struct us_place){.kind = US_PLACE_REG, .reg = arch->sp};
    rule.pc = (struct us_place){.kind = US_PLACE_REG, .reg = arch->lr};
    rule.regs[arch->fp].kind = US_PLACE_SAME;
    rule.regs[arch->sp].kind = US_PLACE_UNKNOWN;
    return us_apply(walk, &rule, callee, caller).outcome == US_OUTCOME_CHECKED &&
           caller->frame.region != callee->frame.region;
}

static bool read_word(const struct us_snapshot *snapshot, uint64_t address, uint64_t *word)
{
    const struct us_arch *arch = snapshot->arch;
    return us_memory_read(&snapshot->stack, address, arch->word_size, arch->big_endian, word);
}

static bool returns_to_generated_code(const struct us_snapshot *snapshot, uint64_t fp)
{
    uint64_t word;
    if (!read_word(snapshot, fp + (uint64_t)snapshot->arch->chain.return_offset, &word))
        return false;
    word = snapshot->arch->signs_returns ? us_strip_signature(snapshot, word) : word;
    const struct us_region *region = snapshot->space->find(snapshot->space->context, word);
    return region && region->kind == US_REGION_ANONYMOUS;
}

/* In HotSpot, the frames that always have a record are the interpreter's and those that enter Java
 * from C. Beneath it both keep an address just above it. The interpreter's next word is its SP
 * during a call, as an address or as words from `fp`, and is cleared afterwards. */
static bool is_in_a_call(const struct us_snapshot *snapshot, uint64_t fp, uint64_t callee_record)
{
    enum { NEARBY = 1 << 16 };
    const struct us_arch *arch = snapshot->arch;
    uint64_t record = fp + (uint64_t)arch->chain.next_offset, above, sp;
    if (!read_word(snapshot, record - arch->word_size, &above) ||
        !read_word(snapshot, record - 2 * arch->word_size, &sp))
        return true; /* the dump has ended, and nothing speaks against it */
    if (above - fp >= NEARBY)
        return false;
    if ((-sp & us_word_mask(arch)) < NEARBY)
        sp = (fp + sp * arch->word_size) & us_word_mask(arch);
    return (sp > callee_record && sp < fp) || !returns_to_generated_code(snapshot, fp);
}

bool us_is_outer_record(const struct us_snapshot *snapshot, const struct us_frame *frame,
                        uint64_t fp)
{
    const struct us_arch *arch = snapshot->arch;
    uint64_t word, next = (uint64_t)arch->chain.next_offset;
    uint64_t slot = snapshot->stack.address + frame->stack_offset;
    /* At a function's first and last instructions, the return address is there alone. */
    if (frame->exact && arch->lr == US_REG_NONE && slot < fp &&
        returns_to_generated_code(snapshot, slot - arch->word_size) &&
        returns_to_generated_code(snapshot, fp) && is_in_a_call(snapshot, fp, slot))
        return true;
    /* A frame that makes a call has more than a record. */
    slot += frame->exact ? 0 : arch->word_size;
    for (; arch->chain.fp != US_REG_NONE && slot < fp + next && read_word(snapshot, slot, &word);
         slot += arch->word_size)
        if (word == fp && returns_to_generated_code(snapshot, slot - next) &&
            is_in_a_call(snapshot, fp, slot))
            return true;
    return false;
}

/* Whether `caller` called a function of its binary that has a return address on the stack beneath
 * the record. Generated code that leaves the frame pointer alone passes over that function. */
static bool passes_over_host(struct us_walk *walk, const struct us_activation *callee,
                             const struct us_activation *caller)
{
    const struct us_arch *arch = walk->snapshot->arch;
    const struct us_region *region = caller->frame.region;
    const struct us_module *module = us_frame_module(arch, &caller->frame);
    uint64_t word;
    for (uint64_t slot = callee->floor;
         module && slot + 2 * arch->word_size < caller->floor &&
         slot - callee->floor < MAX_UNSEEN_FRAME && read_word(walk->snapshot, slot, &word);
         slot += arch->word_size) {
        struct us_frame frame = {.ip = word & arch->code_mask, .region = region};
        if (word > region->start && word < region->end && could_return_to(walk, callee, word) &&
            us_calls_function_of(&caller->frame, caller->isa, &frame))
            return true;
    }
    return false;
}

/* Generated code is taken to keep one: it is entered by jumps and its stacks are full of code
 * addresses, so the checks here would refuse it. Signs to the contrary mark a gap. A back chain
 * cannot be left out once the function has made a call. */
static bool keeps_frame_pointer(const struct us_arch *arch, const struct us_frame *frame)
{
    return frame->region->kind == US_REGION_ANONYMOUS || (us_has_back_chain(arch) && !frame->exact);
}

static bool is_believable(struct us_walk *walk, const struct us_activation *callee,
                          const struct us_activation *caller)
{
    const struct us_arch *arch = walk->snapshot->arch;
    enum us_region_kind kind = callee->frame.region->kind;
    if (caller->floor == callee->floor)
        return false;
    if (keeps_frame_pointer(arch, &callee->frame))
        return true;
    if (us_skips_a_frame(arch, callee, caller))
        return false;
    /* In a binary, stale return addresses are far more common than callers that cannot be read. */
    if (kind == US_REGION_MODULE)
        return !callee->frame.exact || !has_rival(walk, callee, caller);
    return !has_rival(walk, callee, caller);
}

struct us_attempt us_follow_frame_pointer(struct us_walk *walk, const struct us_activation *callee,
                                          struct us_activation *caller, bool *needs_trial)
{
    const struct us_arch *arch = walk->snapshot->arch;
    enum us_region_kind kind = callee->frame.region->kind;
    const struct us_attempt refused = {.outcome = US_OUTCOME_NONSENSE};
    if (!arch->frame_pointer_rule)
        return refused;
    struct us_attempt attempt = us_apply(walk, arch->frame_pointer_rule, callee, caller);
    bool has_record = attempt.outcome == US_OUTCOME_CHECKED;

    struct us_activation linked;
    if (follow_link_register(walk, callee, &linked) &&
        !(has_record && linked.frame.ip == caller->frame.ip)) {
        *caller = linked;
        *needs_trial = kind != US_REGION_ANONYMOUS;
        bool sound = kind == US_REGION_ANONYMOUS || !us_skips_a_frame(arch, callee, caller);
        return sound ? (struct us_attempt){.outcome = US_OUTCOME_CHECKED} : refused;
    }
    *needs_trial = kind != US_REGION_MODULE && !keeps_frame_pointer(arch, &callee->frame);
    if (has_record && !is_believable(walk, callee, caller))
        return refused;
    if (has_record && kind == US_REGION_ANONYMOUS && !us_has_back_chain(arch))
        caller->frame.callee_skipped =
            us_is_outer_record(walk->snapshot, &callee->frame, callee->regs.value[arch->fp]) ||
            passes_over_host(walk, callee, caller);
    return attempt;
}

bool us_overrule_by_frame_pointer(struct us_walk *walk, const struct us_activation *callee,
                                  struct us_activation *caller)
{
    const struct us_arch *arch = walk->snapshot->arch;
    return arch->frame_pointer_rule &&
           us_apply(walk, arch->frame_pointer_rule, callee, caller).outcome == US_OUTCOME_CHECKED &&
           caller->floor != callee->floor && !us_skips_a_frame(arch, callee, caller) &&
           !has_rival(walk, callee, caller);
}
