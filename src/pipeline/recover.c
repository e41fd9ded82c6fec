#include "pipeline/recover.h"

#include "source/format.h"
#include "unwind/chain/join.h"
#include "unwind/code/peek.h"

enum {
    DEFAULT_KERNEL_DEPTH = 127,
    HINT_DUMP_SIZE = 256,
};

/* One sample on its way. */
struct recovery {
    struct us_unwinder *unwinder;
    struct us_task_view *view;
    struct us_sample *sample;
    unsigned mode;    /* PERF_RECORD_MISC_USER and so on */
    uint64_t user_ip; /* the sample's IP if it was taken in user mode */
    bool has_user_chain;
    struct us_words user_chain;
    size_t entries_before_user; /* markers not counted */
    struct us_regs regs;
    bool has_pc;
    struct us_space space;
    struct us_snapshot snapshot;
};

static const struct us_region *find_region(const struct recovery *recovery, unsigned mode,
                                           uint64_t address)
{
    switch (mode) {
    case PERF_RECORD_MISC_KERNEL:
        return us_view_find_kernel(recovery->view, address);
    case PERF_RECORD_MISC_USER:
        return us_view_find_user(recovery->view, address);
    case PERF_RECORD_MISC_GUEST_KERNEL:
        return us_view_guest_kernel(recovery->view);
    default:
        return NULL;
    }
}

/* Neighbouring frames mostly share a region. */
static void place(const struct recovery *recovery, unsigned mode, struct us_frame *frame,
                  const struct us_region *likely)
{
    uint64_t site = us_frame_site(frame);
    frame->kernel = mode != PERF_RECORD_MISC_USER && mode != PERF_RECORD_MISC_GUEST_USER;
    frame->region = likely && site >= likely->start && site < likely->end
                        ? likely
                        : find_region(recovery, mode, site);
}

/* Makes the frame for the `index`th entry of a chain that unspool wrote. It is written in place:
 * copying a frame that was just put together byte by byte stalls the CPU. */
static inline void read_stored_frame(const struct us_trailer *trailer, size_t index, uint64_t entry,
                                     struct us_frame *frame)
{
    unsigned mark = index < trailer->frames.size ? trailer->frames.data[index] : US_VIA_CHAIN;
    *frame = (struct us_frame){.ip = entry + !(mark & (US_TRAILER_EXACT | US_TRAILER_TRAMPOLINE)),
                               .via = mark & US_TRAILER_VIA,
                               .exact = mark & US_TRAILER_EXACT,
                               .trampoline = mark & US_TRAILER_TRAMPOLINE,
                               .callee_skipped = mark & US_TRAILER_CALLEE_SKIPPED};
}

static unsigned mode_of_marker(uint64_t marker)
{
    switch (marker) {
    case (uint64_t)PERF_CONTEXT_KERNEL:
        return PERF_RECORD_MISC_KERNEL;
    case (uint64_t)PERF_CONTEXT_USER:
        return PERF_RECORD_MISC_USER;
    case (uint64_t)PERF_CONTEXT_GUEST_KERNEL:
        return PERF_RECORD_MISC_GUEST_KERNEL;
    case (uint64_t)PERF_CONTEXT_GUEST_USER:
        return PERF_RECORD_MISC_GUEST_USER;
    default:
        return PERF_RECORD_MISC_HYPERVISOR;
    }
}

/* Takes the frames that come before the task's user side, and notes where that starts. */
static size_t take_kernel_frames(struct recovery *recovery, struct us_frame *frames)
{
    const struct us_sample_fields *fields = &recovery->sample->fields;
    struct us_words chain = fields->chain;
    unsigned mode = recovery->mode;
    const struct us_region *region = NULL;
    size_t count = 0;
    bool first = true;
    for (uint32_t i = 0; i < chain.count; i++) {
        uint64_t entry = us_word(chain, i);
        if (entry == US_CONTEXT_USER_DEFERRED)
            break;
        bool marker = us_is_chain_marker(entry);
        if (marker) {
            mode = mode_of_marker(entry);
            region = NULL;
            first = true;
        }
        if (mode == PERF_RECORD_MISC_USER) {
            uint32_t start = i + marker;
            recovery->has_user_chain = true;
            recovery->user_chain = (struct us_words){chain.data + (size_t)start * 8,
                                                     chain.count - start, chain.big_endian};
            break;
        }
        if (marker)
            continue;
        size_t index = recovery->entries_before_user++;
        if (fields->trailer.present)
            read_stored_frame(&fields->trailer, index, entry, &frames[count]);
        else if (entry) /* some kernels blank the entries that they doubt */
            frames[count] = (struct us_frame){.ip = entry,
                                              .exact = first,
                                              .via = !count && entry == fields->ip ? US_VIA_SAMPLE
                                                                                   : US_VIA_CHAIN};
        else
            continue;
        place(recovery, mode, &frames[count], region);
        region = frames[count++].region;
        first = false;
    }
    if (!count && recovery->mode != PERF_RECORD_MISC_USER &&
        (recovery->sample->event->attr.sample_type & PERF_SAMPLE_IP)) {
        frames[0] = (struct us_frame){.ip = fields->ip, .exact = true, .via = US_VIA_SAMPLE};
        place(recovery, recovery->mode, &frames[count++], NULL);
    }
    return count;
}

/* The user chain as it stands, for samples that are finished or whose CPU is unknown. */
static void copy_user_chain(const struct recovery *recovery, struct us_stack *stack)
{
    const struct us_trailer *trailer = &recovery->sample->fields.trailer;
    const struct us_region *region = NULL;
    stack->end = trailer->present ? trailer->end : US_END_CHAIN_END;
    stack->dump_needed = trailer->dump_needed;
    stack->caller_missing = trailer->caller_missing;
    stack->count = 0;
    for (uint32_t i = 0; i < recovery->user_chain.count; i++) {
        uint64_t entry = us_word(recovery->user_chain, i);
        if (us_is_chain_marker(entry))
            continue;
        if (stack->count == stack->capacity) {
            stack->end = US_END_DEPTH_LIMIT;
            break;
        }
        struct us_frame *frame = &stack->frames[stack->count];
        if (trailer->present)
            read_stored_frame(trailer, recovery->entries_before_user + stack->count, entry, frame);
        else
            *frame = (struct us_frame){.ip = entry, .via = US_VIA_CHAIN, .exact = !stack->count};
        place(recovery, PERF_RECORD_MISC_USER, frame, region);
        region = frame->region;
        stack->count++;
    }
    if (trailer->caller_missing && !trailer->marks_skips && recovery->sample->arch)
        us_mark_skipped_callers(recovery->unwinder, recovery->sample->arch, stack);
}

static enum us_abi task_abi(const struct us_sample_fields *fields)
{
    uint64_t abi = fields->user_regs.abi ? fields->user_regs.abi : fields->intr_regs.abi;
    if (fields->trailer.task_word_size)
        return fields->trailer.task_word_size == 4 ? US_ABI_32 : US_ABI_64;
    return abi == US_ABI_32 || abi == US_ABI_64 ? (enum us_abi)abi : US_ABI_NONE;
}

static void import_regs(struct recovery *recovery, const struct us_arch *task)
{
    const struct us_sample *sample = recovery->sample;
    const struct us_recorded_regs *regs = &sample->fields.user_regs;
    struct us_perf_regs recorded = {(enum us_abi)regs->abi, sample->event->attr.user_regs_mask,
                                    regs->values};
    recovery->has_pc = (regs->abi == US_ABI_32 || regs->abi == US_ABI_64) &&
                       us_arch_import_regs(recovery->view->kernel_arch, task, &recorded,
                                           recovery->user_ip, &recovery->regs);
}

/* The binary at the PC knows best; then the ABI word; then the program. */
static const struct us_arch *choose_arch(struct recovery *recovery)
{
    struct us_task_view *view = recovery->view;
    if (!view->kernel_arch)
        return NULL;
    enum us_abi abi = task_abi(&recovery->sample->fields);
    const struct us_arch *arch = abi ? us_arch_of_task(view->kernel_arch, abi) : view->kernel_arch;
    if (!arch)
        return NULL;
    import_regs(recovery, arch);
    uint64_t pc = recovery->has_pc    ? recovery->regs.pc
                  : recovery->user_ip ? recovery->user_ip
                                      : us_word(recovery->user_chain, 0);
    const struct us_region *region = us_view_find_user(view, pc);
    if (!abi && !(region && region->module))
        region = us_view_region(view, view->program);
    if (region && region->module && region->module->arch != arch) {
        arch = region->module->arch;
        import_regs(recovery, arch);
    }
    return arch;
}

static bool chain_is_full(const struct recovery *recovery)
{
    size_t limit = recovery->sample->event->attr.max_stack;
    size_t depth = recovery->entries_before_user;
    limit = limit ? limit : DEFAULT_KERNEL_DEPTH;
    if (depth + recovery->user_chain.count < limit)
        return false;
    for (uint32_t i = 0; i < recovery->user_chain.count; i++)
        depth += !us_is_chain_marker(us_word(recovery->user_chain, i));
    return depth == limit;
}

static struct us_chain user_chain(const struct recovery *recovery)
{
    return (struct us_chain){.entries = recovery->user_chain,
                             .user_ip = recovery->user_ip,
                             .has_pc = recovery->has_pc,
                             .at_depth_limit = chain_is_full(recovery)};
}

static struct us_stack stack_beside(const struct us_stack *stack)
{
    return (struct us_stack){.frames = stack->frames + stack->count, .capacity = US_MAX_FRAMES};
}

static void unwind_dump(const struct recovery *recovery, struct us_stack *stack)
{
    const struct us_sample_fields *fields = &recovery->sample->fields;
    struct us_snapshot snapshot = recovery->snapshot;
    if (fields->red_zone)
        snapshot.stack = (struct us_memory){
            snapshot.stack.address - fields->red_zone,
            {fields->stack.data - fields->red_zone, fields->stack.size + fields->red_zone}};
    us_unwind(recovery->unwinder, &snapshot, stack);
    recovery->sample->stack_pointer = snapshot.stack.address;
    if (stack->end == US_END_ROOT)
        return;
    if (fields->trailer.present) {
        /* The recording machine may have had binaries that this one lacks. */
        struct us_stack stored = stack_beside(stack);
        copy_user_chain(recovery, &stored);
        if (stored.count > stack->count) {
            stored.frames =
                memmove(stack->frames, stored.frames, stored.count * sizeof *stored.frames);
            *stack = stored;
        }
    } else if (recovery->user_chain.count > (recovery->mode == PERF_RECORD_MISC_KERNEL)) {
        /* Inside an exec or an exit, the kernel still gives the PC, but as a chain of one. */
        struct us_chain chain = user_chain(recovery);
        us_join_chain(recovery->unwinder, &snapshot, &chain, stack);
    } else if (!fields->stack.size) {
        stack->end = US_END_NO_STACK;
    }
}

static void push_user_frame(const struct recovery *recovery, struct us_stack *stack, uint64_t ip,
                            enum us_via via)
{
    struct us_frame *frame = &stack->frames[stack->count];
    *frame = (struct us_frame){.ip = ip, .via = (uint8_t)via, .exact = !stack->count};
    place(recovery, PERF_RECORD_MISC_USER, frame, NULL);
    stack->count++;
}

static void take_user_pc(const struct recovery *recovery, struct us_stack *stack)
{
    const struct us_arch *arch = recovery->sample->arch;
    uint64_t pc = recovery->user_ip  ? recovery->user_ip
                  : recovery->has_pc ? recovery->regs.pc
                                     : us_word(recovery->user_chain, 0);
    if (pc)
        push_user_frame(recovery, stack, arch ? pc & arch->code_mask : pc, US_VIA_SAMPLE);
}

/* Without the code, one past the call's first byte still names the right site. */
static uint64_t return_address_of(const struct recovery *recovery, uint64_t call)
{
    const struct us_region *region = us_view_find_user(recovery->view, call);
    struct us_insn insn;
    bool is_call = region && region->module &&
                   us_code_decode_at(region->module,
                                     (struct us_position){call - region->bias, false}, &insn) &&
                   insn.flow == US_FLOW_CALL;
    return call + (is_call ? insn.length : 1);
}

/* The branch stack holds the addresses of the calls that have not yet returned. */
static void take_branch_stack(const struct recovery *recovery, struct us_stack *stack)
{
    struct us_words branches = recovery->sample->fields.branches;
    take_user_pc(recovery, stack);
    for (size_t i = 0; i < branches.count && stack->count && stack->count < stack->capacity;
         i += 3) {
        uint64_t call = us_word(branches, i);
        if (call)
            push_user_frame(recovery, stack, return_address_of(recovery, call), US_VIA_LBR);
    }
    stack->end = US_END_CHAIN_END;
}

static bool is_kernel_thread(const struct recovery *recovery)
{
    const struct us_sample *sample = recovery->sample;
    if (recovery->mode != PERF_RECORD_MISC_KERNEL)
        return false;
    if (sample->fields.user_regs.present)
        return sample->fields.user_regs.abi == US_ABI_NONE;
    bool named = recovery->view->comm != NULL;
    return named && !recovery->view->user;
}

/* Whether a dump of this size is there to repair the chain beside it. */
static bool is_hint(const struct us_arch *arch, uint32_t size)
{
    return size <= HINT_DUMP_SIZE || size <= arch->sampling.leaf_stack_bytes;
}

static void recover_user_stack(struct recovery *recovery, struct us_stack *stack)
{
    const struct us_sample *sample = recovery->sample;
    const struct us_sample_fields *fields = &sample->fields;
    bool has_sp = sample->arch && us_regs_has(&recovery->regs, sample->arch->sp);
    if (has_sp)
        recovery->snapshot.stack =
            (struct us_memory){recovery->regs.value[sample->arch->sp], fields->stack};
    bool can_unwind =
        has_sp && recovery->has_pc && (sample->event->attr.sample_type & PERF_SAMPLE_STACK_USER) &&
        (!recovery->user_chain.count || !is_hint(sample->arch, sample->event->attr.stack_size));
    bool has_branch_stack = fields->branches.count && (sample->event->attr.branch_sample_type &
                                                       PERF_SAMPLE_BRANCH_CALL_STACK);
    bool is_of_unknown_cpu = recovery->user_chain.count && !sample->arch && !has_branch_stack;

    if (can_unwind && (!fields->trailer.present || fields->stack.size)) {
        unwind_dump(recovery, stack);
    } else if (fields->trailer.present || is_of_unknown_cpu) {
        copy_user_chain(recovery, stack);
    } else if (has_branch_stack) {
        take_branch_stack(recovery, stack);
    } else if (recovery->has_user_chain && sample->arch) {
        struct us_chain chain = user_chain(recovery);
        us_repair_chain(recovery->unwinder, &recovery->snapshot, &chain, stack);
    } else {
        take_user_pc(recovery, stack);
        stack->end = is_kernel_thread(recovery) ? US_END_KERNEL_THREAD : US_END_NO_STACK;
    }
}

/* The oldest recordings leave the mode out. */
static unsigned sample_mode(const struct us_task_view *view, uint16_t misc, uint64_t ip)
{
    unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode != PERF_RECORD_MISC_CPUMODE_UNKNOWN)
        return mode;
    return us_maps_find(view->user, ip) || ip >> 63 == 0 ? PERF_RECORD_MISC_USER
                                                         : PERF_RECORD_MISC_KERNEL;
}

void us_recover_stack(struct us_unwinder *unwinder, struct us_task_view *view, uint16_t misc,
                      struct us_sample *sample, struct us_frame *frames)
{
    /* Not zeroed as a whole: the register values are most of it, and `known` guards them. */
    struct recovery recovery;
    recovery.unwinder = unwinder;
    recovery.view = view;
    recovery.sample = sample;
    recovery.mode = sample_mode(view, misc, sample->fields.ip);
    recovery.user_ip = recovery.mode == PERF_RECORD_MISC_USER ? sample->fields.ip : 0;
    recovery.has_user_chain = recovery.has_pc = false;
    recovery.user_chain = (struct us_words){0};
    recovery.entries_before_user = 0;
    recovery.regs.pc = recovery.regs.known = 0;

    size_t kernel_count = take_kernel_frames(&recovery, frames);
    sample->arch = choose_arch(&recovery);
    sample->stack_pointer = 0;
    recovery.space = (struct us_space){.find = us_view_find_user,
                                       .context = view,
                                       .highest_address = view->highest_address,
                                       .describe = us_describe_generated,
                                       .time = sample->fields.time};
    recovery.snapshot = (struct us_snapshot){
        .arch = sample->arch, .space = &recovery.space, .regs = &recovery.regs};

    struct us_stack stack = {.frames = frames + kernel_count, .capacity = US_MAX_FRAMES};
    recover_user_stack(&recovery, &stack);
    sample->kernel_count = (uint32_t)kernel_count;
    sample->frame_count = (uint32_t)(kernel_count + stack.count);
    sample->end = stack.end;
    sample->dump_needed = stack.dump_needed < UINT32_MAX ? (uint32_t)stack.dump_needed : UINT32_MAX;
    sample->caller_missing = stack.caller_missing;
}
