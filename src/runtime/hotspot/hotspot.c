/* Java's frames are all on the thread's own stack, so the dump has them as they were. Compiled
 * frames have a fixed size, and interpreted ones a frame pointer. Every run of Java frames must
 * lead to the stub through which native code called it; one that does not is dropped. */
#include "runtime/hotspot/hotspot.h"

#include "arch/runtimes.h"
#include "runtime/hotspot/code.h"
#include "runtime/hotspot/method.h"
#include "runtime/hotspot/unloading.h"
#include "runtime/lookahead.h"

enum {
    WORD = sizeof(uint64_t),
    RECORD = 2 * WORD, /* the saved frame pointer and the return address */
    STEPS_IN_A_METHOD = 24,
    STEPS_IN_A_PROLOGUE = 64,
    STEPS_IN_A_STUB = 600,
    OSR_PROLOGUE_BYTES = 32,
    LARGEST_FRAME = 1 << 20,
};

/* A guided frame's `code` is a method if it is INTERPRETED, and else a site. Either may be null. */
enum kind { GENERATED, INTERPRETED };

/* One step on its way. */
struct step {
    struct us_reading *reading;
    const struct us_jvm *jvm;
    const struct us_hotspot_frames *abi;
    const struct us_snapshot *snapshot;
    const struct us_regs *regs;
    struct us_regs *caller;
    bool exact;
    struct us_guided_frame frame; /* its `fp` is zero when unknown */
};

static bool read_stack(const struct step *step, uint64_t address, uint64_t *value)
{
    return us_memory_read(&step->snapshot->stack, address, WORD, US_HOST_BIG_ENDIAN, value);
}

/* Zero outside the dump. */
static uint64_t slot(const struct step *step, int offset)
{
    uint64_t value;
    return read_stack(step, step->frame.fp + (uint64_t)(int64_t)offset, &value) ? value : 0;
}

static enum us_guidance arrive(const struct step *step, uint64_t pc, uint64_t sp,
                               const uint64_t *fp)
{
    step->caller->pc = pc;
    us_regs_set(step->caller, step->snapshot->arch->sp, sp);
    if (fp)
        us_regs_set(step->caller, step->snapshot->arch->fp, *fp);
    return US_GUIDE_STEPPED;
}

/* For a frame that ends at `top` with a record. */
static enum us_guidance leave_record(const struct step *step, uint64_t top, uint64_t caller_sp)
{
    uint64_t pc, fp;
    if (top - step->frame.sp > LARGEST_FRAME)
        return US_GUIDE_STUCK;
    if (read_stack(step, top - WORD, &pc) && read_stack(step, top - RECORD, &fp))
        return arrive(step, pc, caller_sp, &fp);
    us_regs_set(step->caller, step->snapshot->arch->sp, top);
    return US_GUIDE_TRUNCATED;
}

static struct us_lookahead plan_lookahead(const struct step *step, const struct us_jvm_blob *blob,
                                          unsigned steps)
{
    return (struct us_lookahead){.snapshot = step->snapshot,
                                 .remote = step->reading->remote,
                                 .start = blob->place.start,
                                 .end = blob->place.start + blob->place.size,
                                 .steps = steps};
}

static const uint64_t *register_ahead(const struct us_lookahead *ahead, unsigned reg)
{
    return us_regs_has(&ahead->regs, reg) ? &ahead->regs.value[reg] : NULL;
}

/* Once the lookahead has returned. */
static enum us_guidance arrive_ahead(const struct step *step, const struct us_lookahead *ahead)
{
    const struct us_arch *arch = step->snapshot->arch;
    return arrive(step, ahead->regs.pc, ahead->regs.value[arch->sp],
                  register_ahead(ahead, arch->fp));
}

/* Once it has jumped on, with only the return address on the stack. */
static enum us_guidance leave_by_tail_call(const struct step *step,
                                           const struct us_lookahead *ahead,
                                           const uint64_t *caller_sp)
{
    const struct us_arch *arch = step->snapshot->arch;
    uint64_t sp = ahead->regs.value[arch->sp], pc;
    if (!us_lookahead_read(ahead, sp, &pc))
        return US_GUIDE_STUCK;
    return arrive(step, pc, caller_sp ? *caller_sp : sp + WORD, register_ahead(ahead, arch->fp));
}

/* Once it has built a frame that ends at `top`. */
static enum us_guidance leave_record_ahead(const struct step *step,
                                           const struct us_lookahead *ahead, uint64_t top,
                                           uint64_t caller_sp)
{
    uint64_t pc, fp;
    if (!us_lookahead_read(ahead, top - WORD, &pc))
        return leave_record(step, top, caller_sp);
    return arrive(step, pc, caller_sp, us_lookahead_read(ahead, top - RECORD, &fp) ? &fp : NULL);
}

/* For an instruction that the compiler says nothing of. */
static enum us_guidance leave_compiled_anywhere(const struct step *step,
                                                const struct us_jvm_blob *blob)
{
    uint64_t pc = step->frame.ip;
    bool enters = pc < blob->frame_complete || pc - blob->osr_entry < OSR_PROLOGUE_BYTES;
    struct us_lookahead ahead =
        plan_lookahead(step, blob, enters ? STEPS_IN_A_PROLOGUE : STEPS_IN_A_METHOD);
    ahead.until = pc < blob->frame_complete ? blob->frame_complete : 0;
    enum us_lookahead_end end = us_look_ahead(&ahead, step->regs);
    if (step->reading->remote->gone && !ahead.taken)
        return US_GUIDE_STUCK;
    if (end == US_AHEAD_LEFT && (!blob->frame_size || ahead.highest_sp > step->frame.sp))
        return arrive_ahead(step, &ahead);

    uint64_t sp = ahead.regs.value[step->snapshot->arch->sp];
    bool jumps_on = end == US_AHEAD_JUMPED || end == US_AHEAD_LOST;
    bool has_no_frame = !blob->frame_size || ahead.until || (step->exact && pc >= blob->stubs) ||
                        sp - step->frame.sp == blob->frame_size - WORD;
    if (jumps_on && has_no_frame)
        return leave_by_tail_call(step, &ahead, NULL);
    /* A jump out that is this close may follow an epilogue, or may not. */
    if (!blob->frame_size || (end == US_AHEAD_JUMPED && ahead.taken < 3) ||
        (ahead.until && end != US_AHEAD_ARRIVED))
        return US_GUIDE_STUCK;
    uint64_t top = (enters ? sp : ahead.highest_sp) + blob->frame_size;
    return leave_record_ahead(step, &ahead, top, top);
}

static enum us_guidance leave_compiled(struct step *step, const struct us_jvm_site *site)
{
    const struct us_jvm_blob *blob = site->blob;
    uint64_t pc = step->frame.ip, top = step->frame.sp + blob->frame_size;
    /* A frame whose code was discarded returns to a handler, and keeps its own address aside. */
    if (!step->exact && (pc == blob->deopt_handlers[0] || pc == blob->deopt_handlers[1])) {
        if (!read_stack(step, step->frame.sp + blob->original_pc_slot, &pc))
            return leave_record(step, top, top);
        step->frame.code = site = us_jvm_site(step->reading, pc, false);
        return site && site->blob == blob ? leave_record(step, top, top) : US_GUIDE_STUCK;
    }
    if (!step->exact && site->is_described && !step->jvm->describes_every_pc)
        return leave_record(step, top, top);
    if (!step->exact && !site->is_described && !site->follows_call) {
        step->frame.code = NULL;
        return US_GUIDE_STUCK;
    }
    enum us_guidance guidance = leave_compiled_anywhere(step, blob);
    /* A method calls interpreted ones through stubs at its own end, which are no second call of it.
     */
    if (step->exact && pc >= blob->stubs && guidance == US_GUIDE_STEPPED &&
        step->caller->pc - blob->place.start < blob->place.size)
        step->frame.code = NULL;
    return guidance;
}

static bool has_interpreted_frame(const struct step *step)
{
    uint64_t fixed_end = step->frame.fp + (uint64_t)(int64_t)step->abi->fixed_end;
    return fixed_end - step->frame.sp < LARGEST_FRAME;
}

static enum us_guidance leave_interpreted(struct step *step)
{
    const struct us_hotspot_frames *abi = step->abi;
    if (!has_interpreted_frame(step))
        return US_GUIDE_STUCK;
    enum us_guidance guidance =
        leave_record(step, step->frame.fp + RECORD, slot(step, abi->caller_sp));
    if (guidance != US_GUIDE_STEPPED)
        return guidance;
    const struct us_jvm_method *method = us_jvm_method(step->reading, slot(step, abi->method));
    if (!method && !step->reading->remote->gone)
        return US_GUIDE_STUCK;
    step->frame.kind = INTERPRETED;
    step->frame.code = method;
    if (!method || !method->code_size)
        return guidance;
    /* The frame's copy is brought up to date only before a call. */
    uint64_t live = us_regs_has(step->regs, abi->bytecode_register)
                        ? step->regs->value[abi->bytecode_register] - method->code
                        : UINT64_MAX;
    uint64_t saved = slot(step, abi->bytecode) - method->code;
    bool is_calling = !step->exact || slot(step, abi->sp_at_call);
    step->frame.position = live < method->code_size ? live : is_calling ? saved : UINT32_MAX;
    return saved < method->code_size ? guidance : US_GUIDE_STUCK;
}

/* After a call, the interpreter works out its SP from the frame, and then forgets the call. */
static bool has_just_returned(const struct step *step, const struct us_lookahead *ahead)
{
    uint64_t address = step->frame.fp + (uint64_t)(int64_t)step->abi->sp_at_call, sp_at_call;
    return !us_regs_has(&ahead->regs, step->snapshot->arch->sp) ||
           (us_lookahead_read(ahead, address, &sp_at_call) && !sp_at_call);
}

/* The frame pointer may be that of an outer frame, with compiled ones in between. Such a frame is
 * making a call. */
static enum us_guidance leave_interpreter_anywhere(struct step *step,
                                                   const struct us_jvm_blob *blob)
{
    const struct us_hotspot_frames *abi = step->abi;
    bool has_frame =
        has_interpreted_frame(step) && us_jvm_method(step->reading, slot(step, abi->method));
    if (has_frame && !slot(step, abi->sp_at_call))
        return leave_interpreted(step);

    struct us_lookahead ahead = plan_lookahead(step, blob, STEPS_IN_A_STUB);
    ahead.stops_at_entry = true;
    enum us_lookahead_end end = us_look_ahead(&ahead, step->regs);
    const uint64_t *caller_sp = register_ahead(&ahead, abi->caller_sp_register);
    uint64_t sp = step->frame.sp, fp = step->frame.fp;
    if (has_frame && has_just_returned(step, &ahead))
        return leave_interpreted(step);
    if (end == US_AHEAD_ENTERED && caller_sp)
        return leave_record_ahead(step, &ahead, ahead.regs.value[step->snapshot->arch->fp] + RECORD,
                                  *caller_sp);
    if (end == US_AHEAD_LEFT)
        return arrive_ahead(step, &ahead);
    if (end == US_AHEAD_LOST && has_frame)
        return leave_interpreted(step);
    if (fp == sp && us_regs_has(step->regs, abi->caller_sp_register))
        return leave_record(step, fp + RECORD, step->regs->value[abi->caller_sp_register]);
    if (fp > sp && !has_interpreted_frame(step))
        return leave_record(step, fp + RECORD, slot(step, abi->caller_sp));
    return end == US_AHEAD_JUMPED ? leave_by_tail_call(step, &ahead, NULL) : US_GUIDE_STUCK;
}

static enum us_guidance leave_stub(struct step *step, const struct us_jvm_site *site)
{
    const struct us_jvm_blob *blob = site->blob;
    uint64_t top = step->frame.sp + blob->frame_size;
    if (!step->exact && step->frame.ip == step->jvm->call_stub_return)
        return leave_record(step, step->frame.fp + RECORD, step->frame.fp + RECORD);
    if (!step->exact && !site->follows_call)
        return US_GUIDE_STUCK;
    if (!step->exact && blob->frame_size)
        return leave_record(step, top, top);

    struct us_lookahead ahead = plan_lookahead(step, blob, STEPS_IN_A_STUB);
    enum us_lookahead_end end = us_look_ahead(&ahead, step->regs);
    if (end == US_AHEAD_UNDECIDED)
        return US_GUIDE_STUCK;
    if (end == US_AHEAD_LEFT && ahead.regs.value[step->snapshot->arch->sp] > step->frame.sp &&
        blob->kind != US_JVM_ADAPTER)
        return arrive_ahead(step, &ahead);
    bool enters_interpreter = blob->kind == US_JVM_ADAPTER && end != US_AHEAD_JUMPED;
    return leave_by_tail_call(
        step, &ahead,
        enters_interpreter ? register_ahead(&ahead, step->abi->caller_sp_register) : NULL);
}

static enum us_guidance leave(struct step *step, const struct us_jvm_site *site)
{
    switch (site->blob->kind) {
    case US_JVM_COMPILED:
        return leave_compiled(step, site);
    case US_JVM_INTERPRETER:
        return step->exact ? leave_interpreter_anywhere(step, site->blob) : leave_interpreted(step);
    default:
        return leave_stub(step, site);
    }
}

/* Only stubs are called by native code. */
static bool is_possible_caller(const struct step *step, const struct us_jvm_blob *callee)
{
    uint64_t pc = step->caller->pc;
    if (us_jvm_heap_at(step->jvm, pc))
        return true;
    const struct us_space *space = step->snapshot->space;
    return callee->kind == US_JVM_STUB && space->find(space->context, pc) &&
           us_remote_follows_call(step->reading->remote, step->snapshot->arch, pc);
}

static enum us_guidance guide(struct us_reading *reading, const struct us_guide_step *asked)
{
    const struct us_arch *arch = reading->arch;
    struct us_jvm *jvm = reading->layout;
    if (!asked->frame->region || asked->frame->region->kind != US_REGION_ANONYMOUS)
        return US_GUIDE_PASSES;
    enum us_gap gap = us_jvm_prepare(jvm, reading->remote);
    if (gap) {
        us_reading_gap(reading, reading->remote->gone ? US_GAP_EXITED : gap);
        return US_GUIDE_PASSES;
    }
    if (!us_jvm_heap_at(jvm, asked->frame->ip))
        return US_GUIDE_PASSES;

    us_jvm_follow_unloading(jvm, reading->remote);
    const struct us_jvm_site *site = us_jvm_site(reading, asked->frame->ip, asked->frame->exact);
    struct step step = {
        reading,
        jvm,
        us_hotspot_frames(arch),
        asked->snapshot,
        asked->regs,
        asked->caller,
        asked->frame->exact,
        .frame = {.ip = asked->frame->ip,
                  .sp = asked->regs->value[arch->sp],
                  .fp = us_regs_has(asked->regs, arch->fp) ? asked->regs->value[arch->fp] : 0,
                  .code = site}};
    enum us_guidance guidance = site ? leave(&step, site) : US_GUIDE_STUCK;
    if (guidance == US_GUIDE_STEPPED && step.frame.ip != jvm->call_stub_return &&
        !is_possible_caller(&step, site->blob))
        guidance = US_GUIDE_STUCK;
    step.frame.is_stuck = guidance == US_GUIDE_STUCK;
    us_reading_guided(reading, step.frame);
    return guidance;
}

/* A virtual thread's outer frames may be in the heap. Its last one on the stack returns to a stub
 * that fetches them, though no call was made there. */
static bool ends_at_return_barrier(const struct us_guided_frame *last)
{
    const struct us_jvm_site *site = last->kind == GENERATED ? last->code : NULL;
    return site && site->blob->kind == US_JVM_STUB && !site->follows_call;
}

/* The kernel's chain passes over compiled frames, so it is good only up to the first. */
static void drop_chain(struct us_reading *reading)
{
    struct us_stack *stack = &reading->stack;
    size_t guided = reading->guided.count;
    for (size_t i = 1; i < stack->count; i++) {
        const struct us_region *callee = stack->frames[i - 1].region;
        if (stack->frames[i].via == US_VIA_CHAIN && callee && callee->kind == US_REGION_ANONYMOUS) {
            stack->count = i;
            stack->end = guided && reading->guided.items[guided - 1].is_stuck
                             ? US_END_NO_UNWIND_INFO
                             : US_END_STACK_TRUNCATED;
        }
    }
}

/* What follows a wrong step may be what earlier calls left on the stack, and pass every check. */
static void drop_unproven_frames(struct us_reading *reading)
{
    const struct us_jvm *jvm = reading->layout;
    struct us_stack *stack = &reading->stack;
    const struct us_guided_frame *last = &reading->guided.items[reading->guided.count - 1];
    if (stack->end == US_END_ROOT || stack->end == US_END_STACK_TRUNCATED ||
        stack->end == US_END_DEPTH_LIMIT || stack->frames[stack->count - 1].ip != last->ip)
        return;
    if (ends_at_return_barrier(last) && stack->count > 1) {
        us_reading_gap(reading, US_GAP_VIRTUAL_THREAD);
        stack->count--;
        return;
    }
    us_reading_failed(reading);
    while (stack->count > 1 && us_jvm_heap_at(jvm, stack->frames[stack->count - 2].ip))
        stack->count--;
}

static void describe_frame(struct us_reading *reading, const struct us_guided_frame *frame,
                           size_t index)
{
    uint64_t time = reading->remote->sample_time;
    if (frame->kind == INTERPRETED) {
        const struct us_jvm_method *method = frame->code;
        if (method && time < method->certain_from)
            method = NULL;
        us_reading_add(reading, US_LANGUAGE_JAVA, method ? method->function : NULL,
                       method ? us_jvm_line(reading, method, (int64_t)frame->position) : 0, index);
        return;
    }
    const struct us_jvm_site *site = frame->code;
    if (!site)
        return;
    bool is_compiled = site->blob->kind == US_JVM_COMPILED;
    /* A stub is worth a name where the time is spent in it. */
    if (!is_compiled && index)
        return;
    if (time < site->certain_from) {
        us_reading_add(reading, US_LANGUAGE_JAVA, NULL, 0, index);
        return;
    }
    for (size_t i = 0; i < site->count; i++)
        us_reading_add(reading, US_LANGUAGE_JAVA, site->frames[i].function, site->frames[i].line,
                       index);
    const struct us_jvm *jvm = reading->layout;
    if (is_compiled && !site->is_described && site->blob->pc_count && !jvm->describes_every_pc &&
        !reading->gap)
        us_reading_gap(reading, US_GAP_NO_LEAF_LINES);
}

static void describe(struct us_reading *reading)
{
    drop_chain(reading);
    if (!reading->guided.count)
        return;
    drop_unproven_frames(reading);
    size_t from = 0;
    for (size_t i = 0; i < reading->stack.count; i++) {
        const struct us_guided_frame *frame = us_reading_find_guided(reading, i, &from);
        reading->is_own[i] |= frame != NULL;
        if (frame)
            describe_frame(reading, frame, i);
    }
}

static bool recognize(const struct us_exports *exports, const struct us_arch *arch, void *layout,
                      enum us_gap *gap)
{
    *gap = us_hotspot_frames(arch) ? US_GAP_NONE : US_GAP_UNSUPPORTED;
    return us_jvm_recognize(layout, exports);
}

static void relocate(void *layout, uint64_t shift)
{
    struct us_jvm *jvm = layout;
    for (size_t i = 0; i < US_JVM_TABLE_SYMBOLS; i++)
        jvm->table_symbols[i] += shift;
}

const struct us_runtime us_hotspot = {
    .language = US_LANGUAGE_JAVA,
    .layout_size = sizeof(struct us_jvm),
    .patience = 25,
    .library = "jvm",
    .export_prefixes = (const char *const[]){"gHotSpotVM", NULL},
    .recognize = recognize,
    .relocate = relocate,
    .step = guide,
    .describe = describe,
};
