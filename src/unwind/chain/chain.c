/* A chain is repaired in this order: put back a missing PC, settle who called the function at the
 * PC, then copy the other callers, marking each that the kernel reached by passing over a frame. */
#include "unwind/chain/chain.h"

#include "base/error.h"
#include "unwind/call_site.h"
#include "unwind/chain/site.h"

#define FIRST_MARKER ((uint64_t)-4095)

struct repair {
    struct us_unwinder *unwinder;
    const struct us_snapshot *snapshot;
    const struct us_arch *arch;
    struct us_stack *stack;
    struct us_words entries;
    uint32_t next;                /* the first entry that has not been used */
    const struct us_region *near; /* of the last address: most callers are in the same binary */
    struct us_chain_site last;    /* of the last frame */
    bool full;                    /* a frame did not fit */
    bool skipped;                 /* the caller of the last frame is missing */
    bool strict;                  /* stop at the first entry that cannot be a return address */
};

struct candidate {
    struct us_frame frame;
    struct us_chain_site site;
};

static struct candidate consider(struct repair *repair, uint64_t raw, bool exact, enum us_via via)
{
    const struct us_arch *arch = repair->arch;
    if (arch->signs_returns && !exact) {
        /* Bits above the mappings in an address that leads nowhere are no signature. */
        const struct us_space *space = repair->snapshot->space;
        uint64_t stripped = us_strip_signature(repair->snapshot, raw);
        if (stripped != raw && space->find(space->context, stripped))
            raw = stripped;
    }
    uint64_t ip = raw & arch->code_mask;
    const struct us_region *region = repair->near;
    if (!region || ip <= region->start || ip >= region->end) {
        const struct us_space *space = repair->snapshot->space;
        /* A call can be the last instruction of a mapping, and a trampoline the first. */
        region = space->find(space->context, ip);
        if (!region && !exact)
            region = space->find(space->context, ip - 1);
        repair->near = region;
    }
    struct candidate candidate = {
        .frame = {.ip = ip, .region = region, .via = (uint8_t)via, .exact = exact}};
    candidate.site = us_chain_site(repair->unwinder, &candidate.frame,
                                   exact ? US_ISA_UNKNOWN : us_return_isa(arch, raw));
    candidate.frame.trampoline = (candidate.site.trampoline || candidate.site.planted) && !exact;
    return candidate;
}

static void push(struct repair *repair, const struct candidate *candidate)
{
    struct us_stack *stack = repair->stack;
    repair->full = stack->count == stack->capacity;
    if (!repair->full) {
        stack->frames[stack->count] = candidate->frame;
        stack->frames[stack->count++].callee_skipped = repair->skipped;
        repair->last = candidate->site;
        repair->skipped = false;
    }
}

static void note_skip(struct repair *repair, bool skipped)
{
    repair->skipped |= skipped;
    repair->stack->caller_missing |= skipped;
}

static const struct us_frame *last_frame(const struct repair *repair)
{
    return &repair->stack->frames[repair->stack->count - 1];
}

/* Asked only where a chain ends or turns to junk, since it needs symbols. */
static bool last_is_at_least(const struct repair *repair, enum us_root evidence)
{
    return us_frame_root(repair->unwinder, last_frame(repair), US_ISA_UNKNOWN) >= evidence;
}

static bool is_at_root(const struct repair *repair)
{
    return repair->last.root ||
           (!last_frame(repair)->exact && last_is_at_least(repair, US_ROOT_OF_CHAIN));
}

/* Whether an address comes next, before any marker. */
static bool has_entry(const struct repair *repair)
{
    return repair->next < repair->entries.count &&
           us_word(repair->entries, repair->next) < FIRST_MARKER;
}

static uint64_t peek(const struct repair *repair)
{
    return us_word(repair->entries, repair->next);
}

static bool next_is(const struct repair *repair, uint64_t ip)
{
    return has_entry(repair) && (peek(repair) & repair->arch->code_mask) == ip;
}

static void drop_entry(struct repair *repair)
{
    repair->next += has_entry(repair);
}

static void drop_the_rest(struct repair *repair)
{
    repair->next = repair->entries.count;
    repair->stack->caller_missing |= !is_at_root(repair);
}

static bool in_binary(const struct us_frame *frame)
{
    return frame->region && frame->region->kind == US_REGION_MODULE;
}

/* Without its binary, an executable address has the benefit of the doubt. */
static bool could_be_return(const struct candidate *candidate)
{
    const struct us_chain_site *site = &candidate->site;
    return in_binary(&candidate->frame) ? site->after_call || site->trampoline || site->root
                                        : candidate->frame.region != NULL;
}

/* The compiler's parts of one function, such as f and f.cold, share a stem. */
static bool same_stem(const char *left, const char *right)
{
    size_t length = strcspn(left + (*left == '.'), ".") + (*left == '.');
    return strncmp(left, right, length) == 0 && (!right[length] || right[length] == '.');
}

enum kinship { CANNOT_TELL, SAME_FUNCTION, OTHER_FUNCTION };

static bool find_function(const struct us_frame *frame, struct us_function *function)
{
    const struct us_module *module = frame->region->module;
    return module->function_at &&
           module->function_at(module->owner, us_frame_site(frame) - frame->region->bias, function);
}

static enum kinship kinship(const struct us_frame *left, const struct us_frame *right)
{
    if (!left->region || !right->region)
        return CANNOT_TELL;
    if (!in_binary(left) || !in_binary(right))
        return left->region == right->region ? CANNOT_TELL : OTHER_FUNCTION;
    if (left->region->module != right->region->module)
        return OTHER_FUNCTION;
    /* One name is not enough: a stripped binary names a function but not its cold part. */
    struct us_function first;
    struct us_function second;
    if (!find_function(left, &first) || !find_function(right, &second))
        return CANNOT_TELL;
    return first.start == second.start || same_stem(first.name, second.name) ? SAME_FUNCTION
                                                                             : OTHER_FUNCTION;
}

/* With precise sampling the chain starts where the interrupt came, a few instructions after `pc`.
 * That is a caller only if the function has just returned. */
static void drop_skid(struct repair *repair, const struct us_frame *pc)
{
    enum { NEARBY = 128 };
    struct candidate later = consider(repair, peek(repair), false, US_VIA_CHAIN);
    enum kinship kin = kinship(pc, &later.frame);
    if (kin == SAME_FUNCTION ||
        (kin == CANNOT_TELL && later.frame.ip - pc->ip + NEARBY < 2 * (uint64_t)NEARBY)) {
        drop_entry(repair);
    } else if (in_binary(&later.frame) && !could_be_return(&later)) {
        /* It had gone on into a callee, which returns to our function, or out to the caller. */
        drop_entry(repair);
        struct candidate above = consider(repair, peek(repair), false, US_VIA_CHAIN);
        if (kinship(pc, &above.frame) == SAME_FUNCTION)
            drop_entry(repair);
    }
}

/* Returns false when nothing holds the PC. */
static bool lead_with_pc(struct repair *repair, const struct us_chain *chain)
{
    const struct us_regs *regs = repair->snapshot->regs;
    uint64_t mask = repair->arch->code_mask;
    while (repair->next < repair->entries.count && !has_entry(repair))
        repair->next++;

    bool known = chain->user_ip || chain->has_pc;
    if (!known && !has_entry(repair))
        return false;
    uint64_t pc = chain->user_ip ? chain->user_ip : chain->has_pc ? regs->pc : peek(repair);
    struct candidate first = consider(repair, pc, true, known ? US_VIA_SAMPLE : US_VIA_CHAIN);
    push(repair, &first);

    if (next_is(repair, pc & mask) || (chain->has_pc && next_is(repair, regs->pc & mask)))
        drop_entry(repair);
    else if (has_entry(repair) && !repair->arch->chain.may_lack_pc)
        drop_skid(repair, &first.frame);
    return true;
}

/* Adds the link register as the caller of the last frame, an exact PC, if it is that. Where the
 * rule cannot tell, it is live if it points outside the function, which a stale one never does. */
static bool push_link_register(struct repair *repair, uint64_t lr, enum us_via via)
{
    const struct us_frame *pc = last_frame(repair);
    struct candidate caller = consider(repair, lr, false, via);
    bool live = repair->last.lr_is_live ||
                (repair->arch->returns_through_lr && kinship(pc, &caller.frame) == OTHER_FUNCTION);
    if (!live || !could_be_return(&caller))
        return false;
    push(repair, &caller);
    return true;
}

/* Whether the sample's registers and stack words are those of the first frame. */
static bool can_unwind(const struct repair *repair)
{
    const struct us_snapshot *snapshot = repair->snapshot;
    return repair->stack->count == 1 && snapshot->stack.bytes.size &&
           us_regs_has(snapshot->regs, repair->arch->sp) &&
           (snapshot->regs->pc & repair->arch->code_mask) == repair->stack->frames[0].ip;
}

static bool push_unwound_caller(struct repair *repair)
{
    struct us_frame frames[2];
    struct us_stack walk = {.frames = frames, .capacity = US_COUNT_OF(frames)};
    if (can_unwind(repair))
        us_unwind(repair->unwinder, repair->snapshot, &walk);
    if (walk.count < 2)
        return false;
    struct candidate caller = consider(repair, frames[1].ip, frames[1].exact, frames[1].via);
    push(repair, &caller);
    return true;
}

static bool sampled_lr(const struct repair *repair, uint64_t *lr)
{
    const struct us_regs *regs = repair->snapshot->regs;
    if (!us_regs_has(regs, repair->arch->lr))
        return false;
    *lr = regs->value[repair->arch->lr];
    return true;
}

/* The link register from the chain, where the kernel put it there, else from the registers. */
static bool take_lr(struct repair *repair, uint64_t *lr, enum us_via *via)
{
    *via = US_VIA_LR;
    if (repair->arch->chain.lr == US_LR_ABSENT || !has_entry(repair))
        return repair->stack->count == 1 && sampled_lr(repair, lr);
    *via = US_VIA_CHAIN;
    *lr = peek(repair);
    repair->next++;
    return true;
}

/* Nothing describes the PC, so only what is plainly wrong goes. */
static void settle_undescribed(struct repair *repair, uint64_t lr, enum us_via via)
{
    struct candidate caller = consider(repair, lr, false, via);
    if (next_is(repair, caller.frame.ip))
        return;
    if (via == US_VIA_LR) {
        if (caller.site.after_call)
            (void)push_link_register(repair, lr, via);
        return;
    }
    push(repair, &caller);
    if (repair->arch->chain.fp == US_REG_NONE && has_entry(repair) &&
        !consider(repair, peek(repair), false, via).frame.region)
        drop_entry(repair);
}

/* Whether the next entry follows a call that can have led to the last frame's function. */
static bool next_is_caller(struct repair *repair)
{
    if (!has_entry(repair) || repair->skipped)
        return false;
    struct candidate next = consider(repair, peek(repair), false, US_VIA_CHAIN);
    return next.site.after_call &&
           !us_calls_another_function(&next.frame, US_ISA_UNKNOWN, last_frame(repair));
}

/* The kernel has followed the back chain that an earlier frame left behind, which is often right.
 */
static void settle_unchained(struct repair *repair, uint64_t lr, enum us_via via)
{
    struct candidate link = consider(repair, lr, false, via);
    bool is_live =
        link.site.after_call && kinship(last_frame(repair), &link.frame) == OTHER_FUNCTION;
    if (is_live ? next_is(repair, link.frame.ip) : next_is_caller(repair))
        return;
    if (is_live)
        push(repair, &link);
    drop_the_rest(repair);
}

/* The last frame is an exact PC. Decides what comes between it and the rest of the chain. */
static void settle_caller(struct repair *repair)
{
    const struct us_chain_format *format = &repair->arch->chain;
    struct us_chain_site site = repair->last;
    uint64_t lr = 0;
    enum us_via via;
    bool has_lr = take_lr(repair, &lr, &via);
    if (site.root)
        return;
    if (site.trampoline) {
        note_skip(repair, has_entry(repair) || format->fp != US_REG_NONE);
        return;
    }
    if (site.linkage == US_LINKAGE_UNKNOWN) {
        if (has_lr)
            settle_undescribed(repair, lr, via);
        return;
    }

    if (site.unchained) {
        settle_unchained(repair, has_lr ? lr : 0, via);
        return;
    }

    bool in_chain = site.linkage == US_LINKAGE_LINKED && format->lr != US_LR_REPLACES;
    if (in_chain && has_entry(repair))
        return;
    if (site.linkage == US_LINKAGE_UNFILLED && format->fp == US_REG_NONE)
        drop_entry(repair);
    if (!(has_lr && push_link_register(repair, lr, via)) &&
        !(format->fp == US_REG_NONE && push_unwound_caller(repair)))
        note_skip(repair, !in_chain);
    if (site.linkage == US_LINKAGE_UNFILLED && format->fp != US_REG_NONE && !next_is_caller(repair))
        drop_the_rest(repair);
    /* The address that the link register displaced was then the caller's own. */
    note_skip(repair, site.linkage == US_LINKAGE_SKIPPED && format->lr == US_LR_REPLACES &&
                          !repair->last.root);
}

/* For a frame that came from a walk, where the chain takes over. */
static void resume_at_last_frame(struct repair *repair)
{
    repair->last = us_chain_site(repair->unwinder, last_frame(repair), US_ISA_UNKNOWN);
    note_skip(repair, last_frame(repair)->exact && repair->last.linkage > US_LINKAGE_LINKED);
}

/* Makes the first `count` frames of a walk the start of the chain. */
static void adopt_walk(struct repair *repair, const struct us_stack *walk, size_t count)
{
    struct us_frame *frames = walk->frames;
    if (count > 1 && repair->last.lr_is_live)
        frames[1].via = US_VIA_LR;
    for (size_t i = 0; i < count; i++) {
        frames[i].stack_offset = 0;
        repair->stack->caller_missing |= frames[i].callee_skipped;
    }
    repair->stack->count = count;
    repair->last = (struct us_chain_site){.root = count == walk->count && walk->end == US_END_ROOT};
}

/* The index of the walk's frame whose part of the stack holds `address`, or of its last. */
static size_t frame_holding(const struct repair *repair, const struct us_stack *walk,
                            uint64_t address)
{
    uint64_t base = repair->snapshot->stack.address;
    size_t index = 0;
    while (index + 1 < walk->count && base + walk->frames[index + 1].stack_offset <= address)
        index++;
    return index;
}

/* Whether the kernel's chain can have begun with a true record, in the walk's frame `owner`. */
static bool continues_walk(const struct repair *repair, const struct us_stack *walk, size_t owner)
{
    if (owner + 1 == walk->count)
        return walk->end != US_END_ROOT;
    if (walk->frames[owner].trampoline)
        return true;
    if (repair->arch->chain.lr == US_LR_REPLACES)
        return owner > 0 || repair->last.linkage != US_LINKAGE_UNFILLED;
    return next_is(repair, walk->frames[owner + 1].ip);
}

static bool next_could_be_return(struct repair *repair)
{
    if (!has_entry(repair))
        return false;
    struct candidate next = consider(repair, peek(repair), false, US_VIA_CHAIN);
    return could_be_return(&next);
}

/* With a few words of stack, unwinds up to the frame that holds the record where the kernel began.
 * That frame is found by address, so recursion and tables that omit the frame pointer do no harm.
 * Returns false when the dump adds nothing. */
static bool splice_dump(struct repair *repair)
{
    const struct us_snapshot *snapshot = repair->snapshot;
    const struct us_chain_format *format = &repair->arch->chain;
    struct us_stack *stack = repair->stack;
    if (!us_regs_has(snapshot->regs, format->fp) || !can_unwind(repair))
        return false;

    struct us_frame first = stack->frames[0];
    struct us_stack walk = {.frames = stack->frames, .capacity = stack->capacity};
    us_unwind(repair->unwinder, snapshot, &walk);
    stack->frames[0] = first;
    if (walk.count < 2)
        return false;

    uint64_t record = snapshot->regs->value[format->fp] + (uint64_t)format->next_offset;
    /* Go keeps its record on arm64 one word below SP. Any lower, it is junk or on another stack. */
    bool is_below = record + repair->arch->word_size < snapshot->stack.address;
    size_t owner = is_below ? walk.count - 1 : frame_holding(repair, &walk, record);
    bool passed = owner + 1 < walk.count;
    if ((is_below && !next_could_be_return(repair)) || !continues_walk(repair, &walk, owner)) {
        /* The register was no frame pointer, so the dump is all that there is. */
        adopt_walk(repair, &walk, walk.count);
        drop_the_rest(repair);
        return true;
    }
    bool replaced = format->lr == US_LR_REPLACES;
    adopt_walk(repair, &walk, owner + 1 + (replaced && passed));
    if (replaced)
        drop_entry(repair);
    note_skip(repair, replaced && !passed);
    if (!passed)
        resume_at_last_frame(repair);
    return true;
}

/* Whether the kernel's walk loses a frame just above the last. settle_caller answers for a PC. */
static bool hides_its_caller(const struct repair *repair)
{
    const struct us_frame *frame = last_frame(repair);
    return frame->trampoline || (!frame->exact && repair->arch->chain.fp != US_REG_NONE &&
                                 repair->last.linkage > US_LINKAGE_LINKED);
}

/* Whether the next entry comes of walking through a signal frame as through any other. A record
 * there holds the interrupted LR, which the next may repeat; a save slot holds whatever it did. */
static bool is_signal_leftover(const struct repair *repair)
{
    const struct us_arch *arch = repair->arch;
    return arch->chain.fp == US_REG_NONE ||
           (arch->lr != US_REG_NONE && peek(repair) == us_word(repair->entries, repair->next + 1));
}

/* Copies callers up to the next marker. */
static void copy_callers(struct repair *repair)
{
    const struct us_chain_format *format = &repair->arch->chain;
    for (; has_entry(repair) && !repair->full; repair->next++) {
        uint64_t raw = peek(repair);
        if (!raw && (format->ends_in_zero || repair->last.root)) {
            repair->last.trampoline = false;
            repair->last.root = repair->last.root || last_is_at_least(repair, US_ROOT_IF_UNCALLED);
            continue;
        }
        if (repair->last.trampoline && is_signal_leftover(repair)) {
            note_skip(repair, true);
            repair->last.trampoline = false;
            continue;
        }
        struct candidate caller = consider(repair, raw, false, US_VIA_CHAIN);
        bool is_junk = !could_be_return(&caller) &&
                       (format->rarely_kept || repair->strict || is_at_root(repair));
        if (is_junk || repair->last.planted) {
            drop_the_rest(repair);
            return;
        }
        note_skip(repair, hides_its_caller(repair));
        push(repair, &caller);
    }
}

/* A marker within the chain is followed by the PC that a signal interrupted. */
static bool resume_after_signal(struct repair *repair)
{
    while (repair->next < repair->entries.count && !has_entry(repair))
        repair->next++;
    if (!has_entry(repair) || repair->full)
        return false;
    struct candidate interrupted = consider(repair, peek(repair), true, US_VIA_CHAIN);
    repair->next++;
    repair->skipped = false;
    push(repair, &interrupted);
    return !repair->full;
}

static void finish(struct repair *repair, const struct us_chain *chain)
{
    copy_callers(repair);
    while (resume_after_signal(repair)) {
        settle_caller(repair);
        copy_callers(repair);
    }
    if (!repair->full && is_at_root(repair))
        repair->stack->end = US_END_ROOT;
    else if (repair->full || chain->at_depth_limit)
        repair->stack->end = US_END_DEPTH_LIMIT;
    else
        repair->stack->end = US_END_CHAIN_END;
}

void us_repair_chain(struct us_unwinder *unwinder, const struct us_snapshot *snapshot,
                     const struct us_chain *chain, struct us_stack *stack)
{
    struct repair repair = {unwinder, snapshot, snapshot->arch, stack, chain->entries, .next = 0};
    stack->count = 0;
    stack->dump_needed = 0;
    stack->caller_missing = false;
    stack->end = US_END_NO_STACK;
    if (!lead_with_pc(&repair, chain) || !chain->entries.count)
        return;

    if (!splice_dump(&repair))
        settle_caller(&repair);
    finish(&repair, chain);
}

void us_append_chain(struct us_unwinder *unwinder, const struct us_snapshot *snapshot,
                     const struct us_chain *chain, uint32_t first, struct us_stack *stack)
{
    struct repair repair = {unwinder,       snapshot,      snapshot->arch, stack,
                            chain->entries, .next = first, .strict = true};
    resume_at_last_frame(&repair);
    finish(&repair, chain);
}

void us_mark_skipped_callers(struct us_unwinder *unwinder, const struct us_arch *arch,
                             struct us_stack *stack)
{
    for (size_t i = 1; i < stack->count; i++) {
        struct us_frame *outer = &stack->frames[i];
        const struct us_frame *inner = outer - 1;
        if (outer->via != US_VIA_CHAIN || outer->exact)
            continue;
        bool is_unlinked =
            us_chain_site(unwinder, inner, US_ISA_UNKNOWN).linkage > US_LINKAGE_LINKED;
        /* Where the kernel records the link register, a PC's caller may have come from there. */
        if (inner->exact && arch->chain.lr != US_LR_ABSENT)
            outer->callee_skipped =
                in_binary(outer) && us_calls_another_function(outer, US_ISA_UNKNOWN, inner);
        else
            outer->callee_skipped =
                inner->trampoline ||
                (is_unlinked && (inner->exact || arch->chain.fp != US_REG_NONE));
    }
}
