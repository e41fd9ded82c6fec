#include "runtime/v8/step.h"

#include "arch/runtimes.h"
#include "runtime/lookahead.h"
#include "runtime/v8/code.h"
#include "runtime/v8/heap.h"

enum {
    WORD = sizeof(uint64_t),
    RECORD = 2 * WORD, /* the saved frame pointer and the return address */
    STEPS_AHEAD = 400,
    BASELINE_PROLOGUE_CALL = 24, /* bytes within which a builtin is called to build the frame */
    LARGEST_FRAME = 1 << 20,
};

bool us_v8_is_builtin(struct us_reading *reading, const struct us_frame *frame)
{
    struct us_v8_layout *v8 = reading->layout;
    if (!v8->builtins_size || !v8->builtins) {
        v8->builtins = us_remote_word(reading->remote, v8->builtins_pointer);
        v8->builtins_size = (uint32_t)us_remote_int(reading->remote, v8->builtins_size_pointer);
    }
    return us_frame_site(frame) - v8->builtins < v8->builtins_size;
}

/* V8 maps its builtins a second time, near the code that it generates. */
bool us_v8_is_generated(struct us_reading *reading, const struct us_snapshot *snapshot,
                        const struct us_frame *frame)
{
    const struct us_region *region = frame->region;
    if (!region || region->kind == US_REGION_ANONYMOUS || us_v8_is_builtin(reading, frame))
        return region != NULL;
    const struct us_v8_layout *v8 = reading->layout;
    const struct us_region *other = snapshot->space->find(snapshot->space->context, v8->builtins);
    return region->kind == US_REGION_MODULE && other && other->module == region->module &&
           us_frame_site(frame) - region->bias - (v8->builtins - other->bias) < v8->builtins_size;
}

static bool returns_to_code(struct us_reading *reading, const struct us_snapshot *snapshot,
                            uint64_t address)
{
    return snapshot->space->find(snapshot->space->context, address) &&
           (us_remote_follows_call(reading->remote, snapshot->arch, address) ||
            reading->remote->gone);
}

static enum us_guidance arrive(const struct us_guide_step *step, uint64_t pc, uint64_t sp,
                               uint64_t fp)
{
    /* A trampoline may push more arguments under its return address before it jumps on. */
    uint64_t lowest = step->regs->value[step->snapshot->arch->sp];
    step->caller->pc = pc;
    us_regs_set(step->caller, step->snapshot->arch->sp, sp > lowest ? sp : lowest);
    us_regs_set(step->caller, step->snapshot->arch->fp, fp);
    return US_GUIDE_STEPPED;
}

static bool read_dump(const struct us_memory *dump, uint64_t address, uint64_t *value)
{
    return us_memory_read(dump, address, WORD, US_HOST_BIG_ENDIAN, value);
}

static enum us_guidance leave_frame(const struct us_guide_step *step, struct us_guided_frame *frame)
{
    uint64_t pc, fp;
    if (frame->fp - frame->sp > LARGEST_FRAME)
        return US_GUIDE_STUCK;
    frame->kind = US_V8_FRAMED;
    if (read_dump(&step->snapshot->stack, frame->fp + WORD, &pc) &&
        read_dump(&step->snapshot->stack, frame->fp, &fp))
        return arrive(step, pc, frame->fp + RECORD, fp);
    us_regs_set(step->caller, step->snapshot->arch->sp, frame->fp + RECORD);
    return US_GUIDE_TRUNCATED;
}

bool us_v8_is_in_heap(struct us_reading *reading, const struct us_frame *frame)
{
    return frame->region->kind == US_REGION_ANONYMOUS && !us_v8_is_builtin(reading, frame);
}

static struct us_lookahead plan_lookahead(struct us_reading *reading,
                                          const struct us_guide_step *step,
                                          const struct us_guided_frame *frame)
{
    enum { FROM_THE_START = 1 };
    const struct us_v8_site *site = frame->code;
    uint64_t otherwise = us_v8_is_in_heap(reading, step->frame) ? 0 : FROM_THE_START;
    return (struct us_lookahead){.snapshot = step->snapshot,
                                 .found_at = site ? site->code->place.found_at : otherwise,
                                 .remote = reading->remote,
                                 .end = UINT64_MAX,
                                 .steps = STEPS_AHEAD,
                                 .stops_at_entry = true,
                                 .stops_if_framed = true};
}

static bool ends_with_push(const struct us_lookahead *ahead, uint64_t sp)
{
    return ahead->store_count &&
           ahead->stores[(ahead->store_count - 1) % US_LOOKAHEAD_STORES].address == sp;
}

/* Without a frame, only a few saved registers can lie on the return address. */
static bool is_near_top(const struct us_guide_step *step, const struct us_guided_frame *frame,
                        uint64_t pc)
{
    enum { MOST_SAVED = 16 };
    uint64_t word;
    for (uint64_t i = 0; i <= MOST_SAVED; i++)
        if (read_dump(&step->snapshot->stack, frame->sp + i * WORD, &word) && word == pc)
            return true;
    return false;
}

/* For a builtin that makes a call at `site`. It needs no frame to call the collector's write
 * barrier, and the frame pointer is then its caller's. */
static enum us_guidance leave_calling_builtin(struct us_reading *reading,
                                              const struct us_guide_step *step,
                                              struct us_guided_frame *frame, uint64_t site)
{
    if (us_notebook_find(reading->notebook, US_V8_FRAMED_SITES, site))
        return leave_frame(step, frame);
    struct us_lookahead ahead = plan_lookahead(reading, step, frame);
    ahead.passes_calls = true;
    enum us_lookahead_end end = us_look_ahead(&ahead, step->regs);
    uint64_t sp = ahead.regs.value[step->snapshot->arch->sp], pc = ahead.regs.pc;
    /* A jump through a register is a tail call if the return address was just put in place. */
    size_t pushed = end == US_AHEAD_LOST && ends_with_push(&ahead, sp) ? WORD : 0;
    if (end == US_AHEAD_ENTERED)
        pushed = RECORD;
    if (!pushed && end != US_AHEAD_LEFT)
        us_notebook_add(reading->notebook, US_V8_FRAMED_SITES, site, 1);
    else if ((!pushed || us_lookahead_read(&ahead, sp + pushed - WORD, &pc)) &&
             is_near_top(step, frame, pc) && returns_to_code(reading, step->snapshot, pc))
        return arrive(step, pc, sp + pushed > frame->sp ? sp + pushed : frame->sp + WORD,
                      frame->fp);
    return leave_frame(step, frame);
}

/* Many builtins have no frame, and a function has none at its start and its end. */
static enum us_guidance leave_anywhere(struct us_reading *reading, const struct us_guide_step *step,
                                       struct us_guided_frame *frame)
{
    const struct us_snapshot *snapshot = step->snapshot;
    const struct us_v8_site *site = frame->code;
    struct us_lookahead ahead = plan_lookahead(reading, step, frame);
    enum us_lookahead_end end = us_look_ahead(&ahead, step->regs);
    if (end == US_AHEAD_UNDECIDED) {
        struct us_lookahead other_way = plan_lookahead(reading, step, frame);
        other_way.branches_first = true;
        if (us_look_ahead(&other_way, step->regs) == US_AHEAD_FRAMED)
            end = US_AHEAD_FRAMED;
    }
    uint64_t sp = ahead.regs.value[snapshot->arch->sp], pc;
    if (end == US_AHEAD_ENTERED)
        return us_lookahead_read(&ahead, sp + WORD, &pc) &&
                       us_lookahead_read(&ahead, sp, &frame->fp)
                   ? arrive(step, pc, sp + RECORD, frame->fp)
                   : US_GUIDE_STUCK;
    if (end == US_AHEAD_LEFT && (ahead.has_returned || sp > frame->sp) &&
        returns_to_code(reading, snapshot, ahead.regs.pc))
        return arrive(step, ahead.regs.pc, sp, frame->fp);

    /* Generated functions build their frames at once; a jump through a table tells nothing. */
    bool is_function = site && site->code->kind != US_V8_OTHER;
    bool is_starting = is_function &&
                       frame->ip - site->code->place.start < BASELINE_PROLOGUE_CALL &&
                       site->code->kind == US_V8_BASELINE;
    bool is_leaving = !us_regs_has(&ahead.regs, snapshot->arch->sp);
    if (!site && end == US_AHEAD_FRAMED)
        return leave_calling_builtin(reading, step, frame, ahead.regs.pc);
    if (!is_starting && (end == US_AHEAD_FRAMED || (is_function && !is_leaving)))
        return leave_frame(step, frame);
    /* One word that is dropped may be the return address; more are what was left of a frame. */
    if (end == US_AHEAD_UNDECIDED || is_starting)
        sp = !is_starting && ahead.highest_sp > frame->sp + WORD ? ahead.highest_sp : frame->sp;
    if (us_lookahead_read(&ahead, sp, &pc) && returns_to_code(reading, snapshot, pc))
        return arrive(step, pc, sp + WORD, frame->fp);
    return is_leaving || end == US_AHEAD_UNDECIDED ? US_GUIDE_STUCK : leave_frame(step, frame);
}

uint64_t us_v8_slot(const struct us_reading *reading, const struct us_guided_frame *frame,
                    enum us_v8_constant which)
{
    uint64_t address = frame->fp + (uint64_t)(int64_t)us_v8_constant(reading, which), value;
    return address >= frame->sp && read_dump(&reading->dump, address, &value) ? value : 0;
}

/* A handler of a bytecode that makes no call keeps its place in registers alone. */
static uint64_t live_position(const struct us_reading *reading, const struct us_regs *regs,
                              uint64_t fp)
{
    unsigned array = (unsigned)us_v8_constant(reading, US_V8_BYTECODE_REGISTER);
    unsigned position = (unsigned)us_v8_constant(reading, US_V8_POSITION_REGISTER);
    struct us_guided_frame frame = {.fp = fp};
    return us_regs_has(regs, array) && us_regs_has(regs, position) &&
                   regs->value[array] == us_v8_slot(reading, &frame, US_V8_FRAME_BYTECODE)
               ? regs->value[position]
               : 0;
}

enum us_guidance us_v8_step(struct us_reading *reading, const struct us_guide_step *step)
{
    const struct us_arch *arch = reading->arch;
    if (!us_v8_is_generated(reading, step->snapshot, step->frame) ||
        !us_regs_has(step->regs, arch->fp))
        return US_GUIDE_PASSES;
    struct us_guided_frame frame = {step->frame->ip, step->regs->value[arch->sp],
                                    step->regs->value[arch->fp], .kind = US_V8_FRAMELESS};
    if (us_v8_is_in_heap(reading, step->frame))
        frame.code = us_v8_site(reading, step->frame);
    if (step->frame->exact)
        frame.position = live_position(reading, step->regs, frame.fp);
    unsigned closure = us_v8_frames(arch)->closure_register;
    if (step->frame->exact && us_regs_has(step->regs, closure))
        frame.callee = step->regs->value[closure];
    enum us_guidance guidance;
    if (step->frame->exact)
        guidance = leave_anywhere(reading, step, &frame);
    else if (us_v8_is_in_heap(reading, step->frame))
        guidance = leave_frame(step, &frame);
    else
        guidance = leave_calling_builtin(reading, step, &frame, frame.ip);
    /* The code went with the process, but the unwinder may still follow the frame pointer. */
    if (guidance == US_GUIDE_STUCK && reading->remote->gone) {
        us_reading_failed(reading);
        return US_GUIDE_PASSES;
    }
    frame.guidance = guidance;
    us_reading_guided(reading, frame);
    return guidance;
}
