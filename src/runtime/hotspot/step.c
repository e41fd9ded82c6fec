#include "runtime/hotspot/step.h"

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
    STEPS_IN_AN_INTRINSIC = 6000, /* the rounds of a hash or a cipher, unrolled */
    STEPS_AFTER_A_CALL = 64,
    OSR_PROLOGUE_BYTES = 32,
    LARGEST_FRAME = 1 << 20,
};

/* One step on its way. */
struct step {
    struct us_reading *reading;
    const struct us_jvm *jvm;
    const struct us_hotspot_frames *abi;
    const struct us_snapshot *snapshot;
    const struct us_regs *regs;
    struct us_regs *caller;
    bool exact, regs_were_dropped;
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
                                 .found_at = blob->place.found_at,
                                 .steps = steps};
}

static const uint64_t *register_ahead(const struct us_lookahead *ahead, unsigned reg)
{
    return us_regs_has(&ahead->regs, reg) ? &ahead->regs.value[reg] : NULL;
}

/* Once the lookahead has left for the caller, which made its call at `pc`. */
static enum us_guidance arrive_ahead(const struct step *step, const struct us_lookahead *ahead,
                                     uint64_t pc)
{
    const struct us_arch *arch = step->snapshot->arch;
    return arrive(step, pc, ahead->regs.value[arch->sp], register_ahead(ahead, arch->fp));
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

/* Code that passes an exception on takes the return address off the stack, into a register, and
 * jumps to a handler. Zero unless the lookahead has done so. */
static uint64_t thrower_ahead(const struct step *step, const struct us_lookahead *ahead,
                              enum us_lookahead_end end)
{
    unsigned reg = step->abi->thrower_register;
    const uint64_t *pc = register_ahead(ahead, reg);
    bool has_left = end == US_AHEAD_LEFT || end == US_AHEAD_LOST;
    return has_left && pc && ahead->loaded >> reg & 1 && us_jvm_heap_at(step->jvm, *pc) ? *pc : 0;
}

static enum us_jvm_blob_kind kind_at(const struct step *step, uint64_t address)
{
    const struct us_jvm_site *site = us_jvm_site(step->reading, address, true);
    return site ? site->blob->kind : US_JVM_STUB;
}

/* Of the generated code that was left last. A plain stub stands for none. */
static enum us_jvm_blob_kind kind_of_callee(const struct step *step)
{
    size_t count = step->reading->guided.count;
    const struct us_guided_frame *last = count ? &step->reading->guided.items[count - 1] : NULL;
    if (last && last->kind == US_JVM_FRAME_INTERPRETED)
        return US_JVM_INTERPRETER;
    const struct us_jvm_site *site = last ? last->code : NULL;
    return site ? site->blob->kind : US_JVM_STUB;
}

/* For an instruction that the compiler says nothing of. */
static enum us_guidance leave_compiled_anywhere(const struct step *step,
                                                const struct us_jvm_blob *blob)
{
    uint64_t pc = step->frame.ip;
    bool enters = pc < blob->frame_complete || pc - blob->osr_entry < OSR_PROLOGUE_BYTES;
    struct us_lookahead ahead = plan_lookahead(step, blob,
                                               !blob->frame_size ? STEPS_IN_A_STUB
                                               : enters          ? STEPS_IN_A_PROLOGUE
                                                                 : STEPS_IN_A_METHOD);
    ahead.until = pc < blob->frame_complete ? blob->frame_complete : 0;
    enum us_lookahead_end end = us_look_ahead(&ahead, step->regs);
    if (step->reading->remote->gone && !ahead.taken)
        return US_GUIDE_STUCK;
    if (end == US_AHEAD_LEFT && (!blob->frame_size || ahead.highest_sp > step->frame.sp))
        return arrive_ahead(step, &ahead, ahead.regs.pc);

    uint64_t sp = ahead.regs.value[step->snapshot->arch->sp];
    enum us_jvm_blob_kind next =
        end == US_AHEAD_JUMPED ? kind_at(step, ahead.regs.pc) : US_JVM_STUB;
    if (next == US_JVM_RETHROWER)
        return leave_by_tail_call(step, &ahead, NULL);
    if (next == US_JVM_CATCHER)
        return leave_record(step, sp + blob->frame_size, sp + blob->frame_size);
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
    /* A catcher returns to the handler that it has found. */
    if (!step->exact && !site->is_described && !site->follows_call &&
        kind_of_callee(step) != US_JVM_CATCHER) {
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
    step->frame.kind = US_JVM_FRAME_INTERPRETED;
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

static bool has_method(const struct step *step)
{
    return has_interpreted_frame(step) &&
           us_jvm_method(step->reading, slot(step, step->abi->method));
}

/* The interpreter enters a method by a jump. Other code it calls, and not always from a frame: it
 * builds none for methods such as Math.sin, and gives its own up before it passes on an exception.
 * The frame pointer is then that of an outer frame, with any compiled ones in between. */
static enum us_guidance leave_interpreter_in_a_call(struct step *step,
                                                    const struct us_jvm_site *site)
{
    enum us_jvm_blob_kind callee = kind_of_callee(step);
    uint64_t word;
    bool is_truncated = has_interpreted_frame(step) && !read_stack(step, step->frame.fp, &word);
    if (!site->follows_call || callee == US_JVM_INTERPRETER || callee == US_JVM_COMPILED ||
        callee == US_JVM_ADAPTER || is_truncated || step->reading->remote->gone ||
        (has_method(step) && !slot(step, step->abi->sp_at_call)))
        return leave_interpreted(step);
    if (step->regs_were_dropped)
        return US_GUIDE_LACKS_REGISTER;
    struct us_lookahead ahead = plan_lookahead(step, site->blob, STEPS_AFTER_A_CALL);
    enum us_lookahead_end end = us_look_ahead(&ahead, step->regs);
    uint64_t thrower = thrower_ahead(step, &ahead, end);
    if (thrower)
        return arrive_ahead(step, &ahead, thrower);
    return end == US_AHEAD_LEFT ? arrive_ahead(step, &ahead, ahead.regs.pc) : US_GUIDE_STUCK;
}

/* The frame pointer may be that of an outer frame, with compiled ones in between. Such a frame is
 * making a call. */
static enum us_guidance leave_interpreter_anywhere(struct step *step,
                                                   const struct us_jvm_blob *blob)
{
    const struct us_hotspot_frames *abi = step->abi;
    bool has_frame = has_method(step);
    if (has_frame && !slot(step, abi->sp_at_call))
        return leave_interpreted(step);

    struct us_lookahead ahead = plan_lookahead(step, blob, STEPS_IN_A_STUB);
    ahead.stops_at_entry = true;
    enum us_lookahead_end end = us_look_ahead(&ahead, step->regs);
    const uint64_t *caller_sp = register_ahead(&ahead, abi->caller_sp_register);
    uint64_t sp = step->frame.sp, fp = step->frame.fp, thrower = thrower_ahead(step, &ahead, end);
    if (thrower)
        return arrive_ahead(step, &ahead, thrower);
    if (has_frame && has_just_returned(step, &ahead))
        return leave_interpreted(step);
    if (end == US_AHEAD_ENTERED && caller_sp)
        return leave_record_ahead(step, &ahead, ahead.regs.value[step->snapshot->arch->fp] + RECORD,
                                  *caller_sp);
    if (end == US_AHEAD_LEFT)
        return arrive_ahead(step, &ahead, ahead.regs.pc);
    if (end == US_AHEAD_LOST && has_frame)
        return leave_interpreted(step);
    if (fp == sp && us_regs_has(step->regs, abi->caller_sp_register))
        return leave_record(step, fp + RECORD, step->regs->value[abi->caller_sp_register]);
    if (fp > sp && !has_interpreted_frame(step))
        return leave_record(step, fp + RECORD, slot(step, abi->caller_sp));
    return end == US_AHEAD_JUMPED ? leave_by_tail_call(step, &ahead, NULL) : US_GUIDE_STUCK;
}

/* As thrower_ahead(). Other stubs restore that register too, but not from the return address. */
static uint64_t thrower_of_stub(const struct step *step, const struct us_jvm_blob *blob,
                                const struct us_lookahead *ahead, enum us_lookahead_end end)
{
    uint64_t sp = ahead->regs.value[step->snapshot->arch->sp], pc = 0;
    if (!us_lookahead_read(ahead, sp - WORD, &pc) && !read_stack(step, sp - WORD, &pc))
        pc = 0;
    if (blob->kind != US_JVM_CATCHER && blob->kind != US_JVM_RETHROWER)
        return pc == thrower_ahead(step, ahead, end) ? pc : 0;
    /* The address has left the stack, and the dump has no red zone. */
    if (!pc && blob->kind == US_JVM_CATCHER && end == US_AHEAD_LEFT)
        pc = ahead->regs.pc;
    else if (!pc && us_regs_has(step->regs, step->abi->thrower_register))
        pc = step->regs->value[step->abi->thrower_register];
    return (end == US_AHEAD_LEFT || end == US_AHEAD_LOST) && us_jvm_heap_at(step->jvm, pc) ? pc : 0;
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

    struct us_lookahead ahead = plan_lookahead(step, blob, STEPS_IN_AN_INTRINSIC);
    enum us_lookahead_end end = us_look_ahead(&ahead, step->regs);
    /* If the JVM throws, a stub that called it jumps on without giving up its frame. */
    if (end == US_AHEAD_JUMPED && blob->frame_size) {
        ahead = plan_lookahead(step, blob, STEPS_IN_A_STUB);
        ahead.branches_first = true;
        end = us_look_ahead(&ahead, step->regs);
    }
    if (end == US_AHEAD_UNDECIDED)
        return US_GUIDE_STUCK;
    unsigned kept = step->abi->caller_sp_register;
    if (blob->kind == US_JVM_STUB && register_ahead(&ahead, kept))
        us_regs_set(step->caller, kept, ahead.regs.value[kept]);
    uint64_t thrower = thrower_of_stub(step, blob, &ahead, end);
    if (thrower)
        return arrive_ahead(step, &ahead, thrower);
    if (end == US_AHEAD_LEFT && ahead.regs.value[step->snapshot->arch->sp] > step->frame.sp &&
        blob->kind != US_JVM_ADAPTER)
        return arrive_ahead(step, &ahead, ahead.regs.pc);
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
        return step->exact ? leave_interpreter_anywhere(step, site->blob)
                           : leave_interpreter_in_a_call(step, site);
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

enum us_guidance us_jvm_step(struct us_reading *reading, const struct us_guide_step *asked)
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
        asked->regs_were_dropped,
        .frame = {.ip = asked->frame->ip,
                  .sp = asked->regs->value[arch->sp],
                  .fp = us_regs_has(asked->regs, arch->fp) ? asked->regs->value[arch->fp] : 0,
                  .code = site}};
    enum us_guidance guidance = site ? leave(&step, site) : US_GUIDE_STUCK;
    if (guidance == US_GUIDE_LACKS_REGISTER)
        return guidance;
    if (guidance == US_GUIDE_STEPPED && step.frame.ip != jvm->call_stub_return &&
        !is_possible_caller(&step, site->blob))
        guidance = US_GUIDE_STUCK;
    step.frame.guidance = guidance;
    us_reading_guided(reading, step.frame);
    return guidance;
}
