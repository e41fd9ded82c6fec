#include "unwind/chain/join.h"

#include "unwind/activation.h"
#include "unwind/chain/site.h"
#include "unwind/frame_pointer.h"

static uint64_t plain_address(const struct us_snapshot *snapshot, uint64_t raw)
{
    const struct us_arch *arch = snapshot->arch;
    return (arch->signs_returns ? us_strip_signature(snapshot, raw) : raw) & arch->code_mask;
}

static bool read_record(const struct us_snapshot *snapshot, uint64_t fp, int offset, uint64_t *word)
{
    const struct us_arch *arch = snapshot->arch;
    return us_memory_read(&snapshot->stack, fp + (uint64_t)offset, arch->word_size,
                          arch->big_endian, word);
}

/* Where the return address of the record at `fp` lies, as a frame's `stack_offset`. */
static uint32_t record_offset(const struct us_snapshot *snapshot, uint64_t fp)
{
    return us_stack_offset(&snapshot->stack, fp + (uint64_t)snapshot->arch->chain.return_offset);
}

/* Retraces the kernel's way through the frames that the walk has left behind. Each record there
 * must hold the address that both of them found. Returns the index of the entry that the kernel
 * read from the next record; zero if they disagree. Addresses of records settle this, so recursion
 * cannot mislead it. */
static uint32_t first_entry_beyond(const struct us_snapshot *snapshot, const struct us_chain *chain,
                                   const struct us_stack *walk)
{
    const struct us_chain_format *format = &snapshot->arch->chain;
    const struct us_frame *callee = walk->frames;
    uint32_t reached = walk->frames[walk->count - 1].stack_offset;
    if (!us_regs_has(snapshot->regs, format->fp) ||
        plain_address(snapshot, us_word(chain->entries, 0)) != callee->ip)
        return 0;
    uint64_t fp = snapshot->regs->value[format->fp] & us_word_mask(snapshot->arch);
    uint32_t index = 1;
    for (; record_offset(snapshot, fp) < reached; index++) {
        while (callee[1].stack_offset <= record_offset(snapshot, fp))
            callee++;
        uint64_t saved;
        if (index >= chain->entries.count ||
            !read_record(snapshot, fp, format->return_offset, &saved) ||
            !read_record(snapshot, fp, format->next_offset, &fp))
            return 0;
        saved = plain_address(snapshot, saved);
        bool is_replaced = index == 1 && format->lr == US_LR_REPLACES;
        /* arm64 puts a record in each signal frame, which holds the interrupted link register. */
        if ((saved != callee[1].ip && !callee->trampoline) ||
            (saved != plain_address(snapshot, us_word(chain->entries, index)) && !is_replaced))
            return 0;
    }
    /* Go's tables do not restore the frame pointer, which then still points into the walk. */
    bool knows_record = walk->last_fp && record_offset(snapshot, walk->last_fp) >= reached;
    if (knows_record && walk->last_fp != fp)
        return 0;
    return index == 1 && format->lr == US_LR_REPLACES ? 0 : index;
}

static size_t occurrences(const struct us_stack *stack, uint64_t ip, size_t *last)
{
    size_t count = 0;
    for (size_t i = 0; i < stack->count; i++)
        if (stack->frames[i].ip == ip) {
            *last = i;
            count++;
        }
    return count;
}

/* Where in the repaired `chain` the frames after the walk's start; zero unless that is certain.
 * Under recursion only a match from the very first frame fixes the depth. */
static size_t find_overlap(const struct us_stack *walk, const struct us_stack *chain)
{
    size_t count = walk->count;
    size_t same = 0;
    while (same < count && same < chain->count && walk->frames[same].ip == chain->frames[same].ip &&
           !chain->frames[same].callee_skipped)
        same++;
    if (same == count)
        return count;
    size_t at = 0;
    uint64_t outermost = walk->frames[count - 1].ip;
    bool unique = count >= 3 && occurrences(walk, outermost, &at) == 1 &&
                  occurrences(chain, outermost, &at) == 1;
    return unique && at > 0 && chain->frames[at - 1].ip == walk->frames[count - 2].ip ? at + 1 : 0;
}

static bool could_be_caller(struct us_unwinder *unwinder, const struct us_frame *frame)
{
    struct us_chain_site site = us_chain_site(unwinder, frame, US_ISA_UNKNOWN);
    return frame->region && (frame->region->kind != US_REGION_MODULE || frame->exact ||
                             site.after_call || site.trampoline || site.root);
}

/* For back chains, and samples without the frame pointer: joins where the two stacks coincide. */
static void append_after_overlap(struct us_unwinder *unwinder, const struct us_snapshot *snapshot,
                                 const struct us_chain *chain, struct us_stack *stack)
{
    struct us_stack repaired = {.frames = stack->frames + stack->count,
                                .capacity = stack->capacity};
    us_repair_chain(unwinder, snapshot, chain, &repaired);
    size_t next = find_overlap(stack, &repaired);
    if (!next)
        return;
    for (; next < repaired.count && stack->count < stack->capacity &&
           could_be_caller(unwinder, &repaired.frames[next]);
         next++) {
        stack->frames[stack->count] = repaired.frames[next];
        stack->frames[stack->count++].stack_offset = 0;
    }
    stack->end = next == repaired.count ? repaired.end : US_END_CHAIN_END;
}

void us_join_chain(struct us_unwinder *unwinder, const struct us_snapshot *snapshot,
                   const struct us_chain *chain, struct us_stack *stack)
{
    if (stack->end == US_END_DEPTH_LIMIT)
        return;
    struct us_stack joined = *stack;
    uint32_t first = stack->count > 1 ? first_entry_beyond(snapshot, chain, stack) : 0;
    if (first)
        us_append_chain(unwinder, snapshot, chain, first, &joined);
    else
        append_after_overlap(unwinder, snapshot, chain, &joined);
    if (joined.count == stack->count && joined.end != US_END_ROOT)
        return;

    /* A walk that stopped within the dump has refused this very frame pointer, for signs of a frame
     * in between. */
    struct us_frame *seam = &joined.frames[stack->count];
    bool was_cut = stack->end == US_END_STACK_TRUNCATED;
    if (joined.count > stack->count && !was_cut &&
        us_chain_site(unwinder, seam - 1, US_ISA_UNKNOWN).linkage == US_LINKAGE_UNKNOWN)
        seam->callee_skipped = true;
    if (joined.count > stack->count && stack->last_fp && seam[-1].region &&
        seam[-1].region->kind == US_REGION_ANONYMOUS)
        seam->callee_skipped |= us_is_outer_record(snapshot, seam - 1, stack->last_fp);

    /* A chain that merely ends cures nothing, so the stack keeps the reason why the walk stopped.
     * Its frames are still worth having where they follow on without a gap. */
    bool is_complete = joined.end == US_END_ROOT || joined.end == US_END_DEPTH_LIMIT;
    if (!is_complete && (!was_cut || seam->callee_skipped))
        return;
    for (; stack->count < joined.count; stack->count++)
        stack->caller_missing |= stack->frames[stack->count].callee_skipped;
    if (is_complete) {
        stack->end = joined.end;
        stack->dump_needed = 0;
    }
}
