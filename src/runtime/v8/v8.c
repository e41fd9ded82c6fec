/* V8's code keeps frame pointers, and each JavaScript frame holds its closure. The collector moves
 * objects between the sample and our reading, so a name counts only if two things agree on it: the
 * closure, and the code or bytecode that the frame was running. */
#include "runtime/v8/v8.h"

#include "arch/runtimes.h"
#include "runtime/lookahead.h"
#include "runtime/v8/code.h"
#include "runtime/v8/function.h"
#include "runtime/v8/heap.h"

enum {
    WORD = sizeof(uint64_t),
    RECORD = 2 * WORD, /* the saved frame pointer and the return address */
    STEPS_AHEAD = 400,
    BASELINE_PROLOGUE_CALL = 24, /* bytes within which a builtin is called to build the frame */
    LARGEST_FRAME = 1 << 20,
    ANY = 1, /* in place of an address of the interpreter, once one is known */
};

enum kind { FRAMELESS, FRAMED };

static bool is_builtin(struct us_reading *reading, const struct us_frame *frame)
{
    struct us_v8_layout *v8 = reading->layout;
    if (!v8->builtins_size || !v8->builtins) {
        v8->builtins = us_remote_word(reading->remote, v8->builtins_pointer);
        v8->builtins_size = (uint32_t)us_remote_int(reading->remote, v8->builtins_size_pointer);
    }
    return us_frame_site(frame) - v8->builtins < v8->builtins_size;
}

/* V8 maps its builtins a second time, near the code that it generates. */
static bool is_generated(struct us_reading *reading, const struct us_snapshot *snapshot,
                         const struct us_frame *frame)
{
    const struct us_region *region = frame->region;
    if (!region || region->kind == US_REGION_ANONYMOUS || is_builtin(reading, frame))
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
    frame->kind = FRAMED;
    if (read_dump(&step->snapshot->stack, frame->fp + WORD, &pc) &&
        read_dump(&step->snapshot->stack, frame->fp, &fp))
        return arrive(step, pc, frame->fp + RECORD, fp);
    us_regs_set(step->caller, step->snapshot->arch->sp, frame->fp + RECORD);
    return US_GUIDE_TRUNCATED;
}

static bool is_in_heap(struct us_reading *reading, const struct us_frame *frame)
{
    return frame->region->kind == US_REGION_ANONYMOUS && !is_builtin(reading, frame);
}

static struct us_lookahead plan_lookahead(struct us_reading *reading,
                                          const struct us_guide_step *step,
                                          const struct us_guided_frame *frame)
{
    enum { FROM_THE_START = 1 };
    const struct us_v8_site *site = frame->code;
    return (struct us_lookahead){.snapshot = step->snapshot,
                                 .found_at = site ? site->code->place.found_at
                                             : is_in_heap(reading, step->frame) ? 0
                                                                                : FROM_THE_START,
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
    size_t pushed = end == US_AHEAD_ENTERED                              ? RECORD
                    : end == US_AHEAD_LOST && ends_with_push(&ahead, sp) ? WORD
                                                                         : 0;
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

static uint64_t slot_address(const struct us_reading *reading, const struct us_guided_frame *frame,
                             enum us_v8_constant which)
{
    return frame->fp + (uint64_t)(int64_t)us_v8_constant(reading, which);
}

static uint64_t slot(const struct us_reading *reading, const struct us_guided_frame *frame,
                     enum us_v8_constant which)
{
    uint64_t address = slot_address(reading, frame, which), value;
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
                   regs->value[array] == slot(reading, &frame, US_V8_FRAME_BYTECODE)
               ? regs->value[position]
               : 0;
}

static enum us_guidance guide(struct us_reading *reading, const struct us_guide_step *step)
{
    const struct us_arch *arch = reading->arch;
    if (!is_generated(reading, step->snapshot, step->frame) || !us_regs_has(step->regs, arch->fp))
        return US_GUIDE_PASSES;
    struct us_guided_frame frame = {step->frame->ip, step->regs->value[arch->sp],
                                    step->regs->value[arch->fp], .kind = FRAMELESS};
    if (is_in_heap(reading, step->frame))
        frame.code = us_v8_site(reading, step->frame);
    if (step->frame->exact)
        frame.position = live_position(reading, step->regs, frame.fp);
    unsigned closure = us_v8_frames(arch)->closure_register;
    if (step->frame->exact && us_regs_has(step->regs, closure))
        frame.callee = step->regs->value[closure];
    enum us_guidance guidance;
    if (step->frame->exact)
        guidance = leave_anywhere(reading, step, &frame);
    else if (is_in_heap(reading, step->frame))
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

static void add_unknown(struct us_reading *reading, size_t index)
{
    us_reading_add(reading, US_LANGUAGE_JAVASCRIPT, NULL, 0, index);
}

static void add_regular_expression(struct us_reading *reading, size_t index)
{
    struct us_runtime_function any = {
        .language = US_LANGUAGE_JAVASCRIPT, .name = "[regular expression]", .file = ""};
    us_reading_add(reading, US_LANGUAGE_JAVASCRIPT, us_notebook_function(reading->notebook, any, 0),
                   0, index);
}

/* `is_certain`: the frame surely ran `bytecode`, and only its function is in question. The sample's
 * closure may have been moved since. If the frame still stands, the collector has told it where to.
 */
static const struct us_v8_bytecode *identify(struct us_reading *reading,
                                             const struct us_guided_frame *frame, uint64_t bytecode,
                                             uint64_t closure, bool is_certain)
{
    const struct us_v8_bytecode *found = us_v8_bytecode(reading, bytecode, closure, is_certain);
    if (found || !is_certain || frame->kind != FRAMED)
        return found;
    closure = us_remote_word(reading->remote, slot_address(reading, frame, US_V8_FRAME_FUNCTION));
    return us_v8_bytecode(reading, bytecode, closure, is_certain);
}

/* Builtins that JavaScript calls have frames like the interpreter's, but for the bytecode. So the
 * interpreter's addresses are those where a closure was once found to agree, and generated copies.
 */
static void describe_interpreted(struct us_reading *reading, const struct us_guided_frame *frame,
                                 uint64_t position, size_t index)
{
    bool is_interpreter =
        frame->code || us_notebook_find(reading->notebook, US_V8_INTERPRETER_SITES, frame->ip);
    const struct us_v8_bytecode *bytecode =
        identify(reading, frame, slot(reading, frame, US_V8_FRAME_BYTECODE),
                 slot(reading, frame, US_V8_FRAME_FUNCTION), is_interpreter);
    if (!bytecode) {
        if (is_interpreter && !reading->stack.frames[index].exact)
            add_unknown(reading, index);
        else if (!frame->code && !us_notebook_find(reading->notebook, US_V8_INTERPRETER_SITES, ANY))
            us_reading_failed(reading);
        return;
    }
    if (!is_interpreter) {
        us_notebook_add(reading->notebook, US_V8_INTERPRETER_SITES, frame->ip, 1);
        us_notebook_add(reading->notebook, US_V8_INTERPRETER_SITES, ANY, 1);
    }
    int64_t offset = (int64_t)(uint32_t)position + 1 - us_v8_constant(reading, US_V8_BYTECODE_DATA);
    us_reading_add(reading, US_LANGUAGE_JAVASCRIPT, bytecode->function->function,
                   us_v8_bytecode_line(reading, bytecode, offset), index);
}

static void describe_compiled(struct us_reading *reading, const struct us_guided_frame *frame,
                              size_t index)
{
    const struct us_v8_site *site = frame->code;
    const struct us_v8_code *code = site->code;
    uint64_t closure = frame->kind == FRAMED ? slot(reading, frame, US_V8_FRAME_FUNCTION) : 0;
    bool is_entering = !closure && frame->callee;
    closure = is_entering ? frame->callee : closure;
    bool was_there = code->place.found_at < reading->remote->sample_time;
    if (code->kind == US_V8_BASELINE) {
        bool agrees =
            was_there || (closure && slot(reading, frame, US_V8_FRAME_BYTECODE) == code->data);
        const struct us_v8_bytecode *bytecode =
            agrees || is_entering ? identify(reading, frame, code->data, closure, agrees) : NULL;
        us_reading_add(
            reading, US_LANGUAGE_JAVASCRIPT, bytecode ? bytecode->function->function : NULL,
            bytecode ? us_v8_bytecode_line(reading, bytecode, site->bytecode_offset) : 0, index);
        return;
    }
    if (!site->count || reading->remote->sample_time < code->place.certain_from ||
        (!was_there &&
         us_v8_field(reading, closure, us_v8_constant(reading, US_V8_FUNCTION_SHARED)) !=
             code->shared)) {
        add_unknown(reading, index);
        return;
    }
    if (site->lacks_lines)
        us_reading_gap(reading, US_GAP_NO_LEAF_LINES);
    for (size_t i = 0; i < site->count; i++)
        us_reading_add(reading, US_LANGUAGE_JAVASCRIPT, site->frames[i].function,
                       site->frames[i].line, index);
}

/* The kernel's chain may carry a stack on where our walk has ended, but it names no function. */
static void note_chained_frames(struct us_reading *reading)
{
    for (size_t i = 0; i < reading->stack.count; i++) {
        const struct us_frame *frame = &reading->stack.frames[i];
        if (frame->via != US_VIA_CHAIN || !frame->region ||
            (frame->region->kind != US_REGION_ANONYMOUS && !is_builtin(reading, frame)))
            continue;
        size_t guided = reading->guided.count;
        if (guided && reading->guided.items[guided - 1].guidance == US_GUIDE_TRUNCATED)
            us_reading_gap(reading, US_GAP_TOO_DEEP);
        else
            us_reading_failed(reading);
        return;
    }
}

static void describe(struct us_reading *reading)
{
    note_chained_frames(reading);
    const struct us_guided_frame *callee = NULL;
    size_t from = 0;
    for (size_t i = 0; i < reading->stack.count; i++) {
        const struct us_guided_frame *frame = us_reading_find_guided(reading, i, &from);
        const struct us_guided_frame *leaf = callee && callee->kind == FRAMELESS ? callee : NULL;
        callee = frame;
        if (!frame)
            continue;
        const struct us_v8_site *site = frame->code;
        const struct us_frame *physical = &reading->stack.frames[i];
        bool is_anonymous = is_in_heap(reading, physical);
        bool has_context =
            frame->kind == FRAMED && us_v8_is_object(slot(reading, frame, US_V8_FRAME_CONTEXT));
        reading->is_own[i] |= !is_anonymous;
        if (site && site->code->kind != US_V8_OTHER)
            describe_compiled(reading, frame, i);
        else if (site && site->code->is_regular_expression)
            add_regular_expression(reading, i);
        else if (has_context && (!is_anonymous || site))
            describe_interpreted(
                reading, frame,
                leaf ? leaf->position : slot(reading, frame, US_V8_FRAME_POSITION) >> 32, i);
        else if (has_context)
            add_unknown(reading, i);
    }
    if (callee && reading->stack.end != US_END_STACK_TRUNCATED)
        us_reading_failed(reading);
}

static bool recognize(const struct us_exports *exports, const struct us_arch *arch, void *layout,
                      enum us_gap *gap)
{
    struct us_v8_layout *v8 = layout;
    bool found = us_v8_recognize(v8, exports, arch);
    *gap = v8->version ? US_GAP_NONE : US_GAP_UNSUPPORTED;
    return found;
}

static void relocate(void *layout, uint64_t shift)
{
    struct us_v8_layout *v8 = layout;
    v8->builtins_pointer += shift;
    v8->builtins_size_pointer += shift;
}

const struct us_runtime us_v8 = {
    .language = US_LANGUAGE_JAVASCRIPT,
    .layout_size = sizeof(struct us_v8_layout),
    .patience = 4,
    .library = "node",
    .export_prefixes =
        (const char *const[]){"v8dbg_", "_ZN2v88internal7Version", "_ZN2v88internal7Isolate2",
                              "_ZN2v87Isolate20GetEmbedded",
                              "_ZN2v88internal11interpreter9Bytecodes14", NULL},
    .recognize = recognize,
    .relocate = relocate,
    .step = guide,
    .claims = is_generated,
    .describe = describe,
};
