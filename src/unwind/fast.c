#include "unwind/fast.h"

#include "unwind/expression.h"

/* The loop is compiled once for each word size and byte order. */
#define SPECIALISED static inline __attribute__((always_inline))
#define UNLIKELY(condition) __builtin_expect(condition, 0)

/* The frame pointer is read only when a rule needs it. Until then we keep the offset of its latest
 * save slot, or one of these. */
#define FP_UNSAVED (UINT64_C(1) << 62)
#define FP_LOST (UINT64_C(1) << 63)

/* Stack addresses are offsets in the dump. */
struct run {
    struct us_walk *walk;
    const struct us_activation *from;
    const uint8_t *dump;
    uint64_t last_slot;
    unsigned word_size;
    bool big_endian;

    const struct us_region *region;
    uint64_t sp, fp_slot;
};

SPECIALISED bool read_slot(const struct run *run, uint64_t slot, uint64_t *value)
{
    if (UNLIKELY(slot > run->last_slot))
        return false;
    *value = run->word_size == 8 ? us_load64(run->dump + slot, run->big_endian)
                                 : us_load32(run->dump + slot, run->big_endian);
    return true;
}

SPECIALISED bool read_register(const struct run *run, unsigned reg, uint64_t *value)
{
    if (!us_regs_has(&run->from->regs, reg))
        return false;
    *value = run->from->regs.value[reg] & us_word_mask(run->walk->snapshot->arch);
    return true;
}

SPECIALISED bool read_fp(const struct run *run, uint64_t *fp)
{
    return read_slot(run, run->fp_slot, fp) ||
           (run->fp_slot == FP_UNSAVED && read_register(run, run->walk->snapshot->arch->fp, fp));
}

/* Finds the caller's SP and the return address. Only the first frame can have that in a register,
 * and only then may SP stay where it is. */
SPECIALISED bool apply(const struct run *run, const struct us_cached *entry, bool is_first,
                       uint64_t *sp, uint64_t *pc)
{
    const struct us_snapshot *snapshot = run->walk->snapshot;
    *sp = run->sp;
    if (entry->flags & US_CACHED_FROM_FP) {
        if (!read_fp(run, sp))
            return false;
        *sp -= snapshot->stack.address;
    }
    *sp += (uint64_t)entry->sp_offset;
    if (UNLIKELY(*sp > run->last_slot))
        return false;
    if (UNLIKELY(entry->flags & US_CACHED_RETURN_IN_LR))
        return is_first && run->from->frame.exact && !run->from->stalls && *sp >= run->sp &&
               read_register(run, snapshot->arch->lr, pc);
    return !UNLIKELY(*sp <= run->sp) && read_slot(run, *sp + (uint64_t)entry->pc_offset, pc);
}

/* Addresses at either edge of a mapping are left to the full step. */
static __attribute__((noinline, cold)) const struct us_region *other_binary(struct us_walk *walk,
                                                                            uint64_t ip)
{
    const struct us_region *region = ip ? us_walk_region(walk, ip - 1) : NULL;
    return region && ip != region->end && region->kind == US_REGION_MODULE &&
                   region->module->arch == walk->snapshot->arch
               ? region
               : NULL;
}

/* Returns the end of the frames that it has written, and the last one's instruction set. */
SPECIALISED struct us_frame *add_frames(struct run *run, struct us_frame *first,
                                        const struct us_frame *limit, enum us_isa *isa)
{
    struct us_cache *cache = run->walk->cache;
    const struct us_cached *entry = us_ask(cache, &run->from->frame, run->from->isa, US_ASK_RULE);
    const bool has_compact = run->word_size == 4 && us_has_compact_bit(run->walk->snapshot->arch);
    struct us_frame *frame = first;
    for (; frame != limit && entry->flags & US_CACHED_SIMPLE; frame++) {
        uint64_t sp;
        uint64_t ip = 0;
        if (!apply(run, entry, frame == first, &sp, &ip))
            break;
        uint64_t fp_slot =
            entry->flags & US_CACHED_SAVES_FP ? sp + (uint64_t)entry->fp_offset : run->fp_slot;
        if (UNLIKELY(entry->flags & (US_CACHED_SIGNED | US_CACHED_LOSES_FP))) {
            ip = entry->flags & US_CACHED_SIGNED ? us_strip_signature(run->walk->snapshot, ip) : ip;
            fp_slot = entry->flags & US_CACHED_LOSES_FP ? FP_LOST : fp_slot;
        }
        struct us_site site = {.isa = US_ISA_UNKNOWN};
        if (has_compact) {
            site.isa = ip & 1 ? US_ISA_COMPACT : US_ISA_PRIMARY;
            ip &= ~UINT64_C(1);
        }

        if (UNLIKELY(ip <= run->region->start || ip >= run->region->end)) {
            run->region = other_binary(run->walk, ip);
            if (!run->region)
                break;
        }
        /* Written first to free registers. It counts only once it has passed the check. */
        *frame = (struct us_frame){ip, run->region, entry->via, .stack_offset = (uint32_t)sp};
        site.address = ip - run->region->bias;
        entry = us_cache_get_caller(cache, entry, run->region->module, site);
        if (UNLIKELY(!(entry->flags & US_CACHED_FOLLOWS_CALL)))
            break;
        run->sp = sp;
        run->fp_slot = fp_slot;
        if (has_compact)
            *isa = site.isa;
    }
    return frame;
}

SPECIALISED bool run_as(struct us_walk *walk, const struct us_activation *from,
                        struct us_activation *to, struct us_stack *stack, unsigned word_size,
                        bool big_endian)
{
    const struct us_memory *dump = &walk->snapshot->stack;
    const struct us_arch *arch = walk->snapshot->arch;
    size_t size = dump->bytes.size < INT32_MAX ? dump->bytes.size : INT32_MAX;
    struct run run = {walk,      from,       dump->bytes.data,   size - word_size,
                      word_size, big_endian, from->frame.region, from->floor - dump->address,
                      FP_UNSAVED};
    if (size < word_size || run.sp > run.last_slot || dump->address > us_word_mask(arch) - size)
        return false;

    struct us_frame *first = stack->frames + stack->count;
    to->isa = US_ISA_UNKNOWN;
    struct us_frame *end = add_frames(&run, first, stack->frames + stack->capacity, &to->isa);
    if (end == first)
        return false;

    stack->count = (size_t)(end - stack->frames);
    to->frame = end[-1];
    to->floor = dump->address + run.sp;
    to->stalls = to->floor == from->floor;
    to->regs.pc = to->frame.ip | (to->isa == US_ISA_COMPACT);
    to->regs.known = 0;
    us_regs_set(&to->regs, arch->sp, to->floor);
    uint64_t fp;
    if (read_fp(&run, &fp))
        us_regs_set(&to->regs, arch->fp, fp);
    return true;
}

bool us_run_fast(struct us_walk *walk, const struct us_activation *from, struct us_activation *to,
                 struct us_stack *stack)
{
    const struct us_arch *arch = walk->snapshot->arch;
    if (!us_frame_module(arch, &from->frame) || !us_regs_has(&from->regs, arch->sp))
        return false;
    if (arch->word_size == 8)
        return arch->big_endian ? run_as(walk, from, to, stack, 8, true)
                                : run_as(walk, from, to, stack, 8, false);
    return arch->big_endian ? run_as(walk, from, to, stack, 4, true)
                            : run_as(walk, from, to, stack, 4, false);
}
