/* The walk runs fast while rules are simple and callers pass every check, tracking only SP and the
 * frame pointer. Anything else is left to a full step. If that lacks a register which the fast
 * steps dropped, they are done again in full. */
#include "unwind/expression.h"
#include "unwind/step.h"

struct us_unwinder *us_unwinder_create(void)
{
    struct us_unwinder *unwinder = calloc(1, sizeof *unwinder);
    if (unwinder && us_cache_init(&unwinder->cache))
        return unwinder;
    free(unwinder);
    return NULL;
}

void us_unwinder_destroy(struct us_unwinder *unwinder)
{
    if (!unwinder)
        return;
    us_cache_free(&unwinder->cache);
    free(unwinder->chain_cache);
    free(unwinder);
}

/* Adds frames above `from`, the stack's last, and returns whether it added any. If so, `to` is the
 * position of the new last frame. Inlined once for each word size and byte order. */
static inline __attribute__((always_inline)) bool
run_fast_as(struct us_walk *walk, const struct us_activation *from, struct us_activation *to,
            struct us_stack *stack, unsigned word_size, bool big_endian)
{
    const struct us_arch *arch = walk->snapshot->arch;
    const struct us_memory dump = walk->snapshot->stack;
    const uint64_t word_mask = word_size == 4 ? UINT32_MAX : UINT64_MAX;
    const uint64_t code_mask = arch->code_mask;
    struct us_frame *const first = stack->frames + stack->count;
    struct us_frame *const last = stack->frames + stack->capacity;
    struct us_frame *frame = first;

    const struct us_region *region = from->frame.region;
    const struct us_cached *entry = us_ask(walk->cache, &from->frame, from->isa, US_ASK_RULE);
    uint64_t pc = 0;
    uint64_t sp = from->floor;
    bool has_fp = us_regs_has(&from->regs, arch->fp);
    uint64_t fp = has_fp ? from->regs.value[arch->fp] : 0;

    for (; frame != last && entry->flags & US_CACHED_SIMPLE; frame++) {
        const unsigned flags = entry->flags;
        const uint8_t via = entry->via;
        uint64_t next_sp = sp;
        if (flags & US_CACHED_FROM_FP) {
            if (!has_fp)
                break;
            next_sp = fp;
        }
        next_sp = (next_sp + (uint64_t)entry->sp_offset) & word_mask;

        uint64_t next_pc;
        if (__builtin_expect(flags & US_CACHED_RETURN_IN_LR, 0)) {
            if (frame != first || !from->frame.exact || from->stalls || next_sp < sp ||
                !us_regs_has(&from->regs, arch->lr))
                break;
            next_pc = from->regs.value[arch->lr] & word_mask;
        } else if (next_sp <= sp ||
                   !us_memory_read(&dump, (next_sp + (uint64_t)entry->pc_offset) & word_mask,
                                   word_size, big_endian, &next_pc)) {
            break;
        }
        if (__builtin_expect(flags & US_CACHED_SIGNED, 0))
            next_pc = us_strip_signature(walk->snapshot, next_pc);

        uint64_t next_fp = fp;
        bool next_has_fp = has_fp && !(flags & US_CACHED_LOSES_FP);
        if (flags & US_CACHED_SAVES_FP)
            next_has_fp = us_memory_read(&dump, (next_sp + (uint64_t)entry->fp_offset) & word_mask,
                                         word_size, big_endian, &next_fp);

        /* Addresses at either edge of a mapping are left to the full step. */
        const uint64_t ip = next_pc & code_mask;
        if (ip <= region->start || ip >= region->end) {
            region = ip ? us_walk_region(walk, ip - 1) : NULL;
            if (!region || ip == region->end || region->kind != US_REGION_MODULE ||
                region->module->arch != arch)
                break;
        }
        struct us_site site = {ip - region->bias, false,
                               word_size == 4 ? us_return_isa(arch, next_pc) : US_ISA_UNKNOWN};
        entry = us_cache_get_caller(walk->cache, entry, region->module, site);
        if (!(entry->flags & US_CACHED_FOLLOWS_CALL))
            break;

        pc = next_pc;
        sp = next_sp;
        fp = next_fp;
        has_fp = next_has_fp;
        *frame = (struct us_frame){ip, region, via, .stack_offset = us_stack_offset(&dump, sp)};
    }
    if (frame == first)
        return false;

    stack->count = (size_t)(frame - stack->frames);
    to->frame = frame[-1];
    to->isa = us_return_isa(arch, pc);
    to->floor = sp;
    to->stalls = sp == from->floor;
    to->regs.pc = pc;
    to->regs.known = 0;
    us_regs_set(&to->regs, arch->sp, sp);
    if (has_fp)
        us_regs_set(&to->regs, arch->fp, fp);
    return true;
}

static bool run_fast(struct us_walk *walk, const struct us_activation *from,
                     struct us_activation *to, struct us_stack *stack)
{
    const struct us_arch *arch = walk->snapshot->arch;
    if (!us_frame_module(arch, &from->frame) || !us_regs_has(&from->regs, arch->sp))
        return false;
    if (arch->word_size == 8)
        return arch->big_endian ? run_fast_as(walk, from, to, stack, 8, true)
                                : run_fast_as(walk, from, to, stack, 8, false);
    return arch->big_endian ? run_fast_as(walk, from, to, stack, 4, true)
                            : run_fast_as(walk, from, to, stack, 4, false);
}

static void start(struct us_walk *walk, struct us_activation *position)
{
    const struct us_snapshot *snapshot = walk->snapshot;
    const struct us_arch *arch = snapshot->arch;
    const struct us_regs *regs = snapshot->regs;
    uint64_t ip = regs->pc & arch->code_mask;
    position->regs = *regs;
    position->isa = regs->pc & 1 ? us_return_isa(arch, regs->pc) : US_ISA_UNKNOWN;
    position->floor = us_regs_has(regs, arch->sp) ? regs->value[arch->sp] & us_word_mask(arch)
                                                  : snapshot->stack.address;
    position->stalls = 0;
    position->frame =
        (struct us_frame){ip, us_walk_region(walk, ip), US_VIA_SAMPLE, .exact = true,
                          .stack_offset = us_stack_offset(&snapshot->stack, position->floor)};
}

/* Of three positions, one that is neither of two. */
static struct us_activation *spare(struct us_activation positions[3],
                                   const struct us_activation *one,
                                   const struct us_activation *other)
{
    while (positions == one || positions == other)
        positions++;
    return positions;
}

void us_unwind(struct us_unwinder *unwinder, const struct us_snapshot *snapshot,
               struct us_stack *stack)
{
    struct us_walk walk = {.cache = &unwinder->cache, .snapshot = snapshot};
    struct us_activation positions[3];
    struct us_activation *now = positions;
    start(&walk, now);
    stack->frames[0] = now->frame;
    stack->count = 1;

    /* The last position at which no register had been dropped, and the frames up to it. */
    struct us_activation *whole = now;
    size_t whole_count = 1;
    size_t full_until = unwinder->full_walk_only ? SIZE_MAX : 0;
    for (;;) {
        struct us_activation *next = spare(positions, now, whole);
        if (stack->count > full_until && run_fast(&walk, now, next, stack)) {
            now = next;
            next = spare(positions, now, whole);
        }
        bool stepped = us_step(&walk, now, next);
        if (walk.lacked_register && now != whole) {
            full_until = stack->count;
            stack->count = whole_count;
            now = whole;
            continue;
        }
        if (!stepped)
            break;
        if (stack->count == stack->capacity) {
            walk.end = US_END_DEPTH_LIMIT;
            break;
        }
        stack->frames[stack->count++] = next->frame;
        if (now == whole) {
            whole = next;
            whole_count = stack->count;
        }
        now = next;
    }
    stack->end = walk.end;
    stack->dump_needed = walk.dump_needed;
    stack->caller_missing = false;
}
