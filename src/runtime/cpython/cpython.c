/* Places the frames that BPF captured among the native ones. Each call of the evaluator runs one
 * stretch of Python frames, and from 3.10 leaves something in its C frame that Python points to. */
#include "runtime/cpython/cpython.h"

#include "runtime/cpython/code.h"
#include "runtime/cpython/layout.h"
#include "runtime/cpython/lines.h"
#include "runtime/cpython/still.h"
#include "unwind/code/peek.h"
#include "unwind/tables/fde.h"

struct capture {
    struct us_python_capture header;
    struct us_bytes frames, copies;
    bool has_delegators;
};

/* The physical frame of each stretch, innermost first. */
struct hosts {
    uint16_t frames[US_MAX_RUNTIME_FRAMES];
    size_t count;
    size_t stretches_skipped; /* innermost ones, that are just being left */
};

static bool parse_capture(struct us_bytes bytes, struct capture *capture)
{
    struct us_cursor cursor = us_cursor_over(bytes, US_HOST_BIG_ENDIAN);
    struct us_bytes header = us_read_bytes(&cursor, sizeof capture->header);
    if (cursor.failed || !header.data)
        return false;
    memcpy(&capture->header, header.data, header.size);
    capture->frames = us_read_bytes(&cursor, (uint64_t)capture->header.frame_count *
                                                 sizeof(struct us_python_frame));
    capture->has_delegators = false;
    capture->copies = us_read_bytes(&cursor, us_cursor_left(&cursor));
    return !cursor.failed;
}

static struct us_python_frame frame_at(const struct capture *capture, size_t index)
{
    struct us_python_frame frame;
    memcpy(&frame, capture->frames.data + index * sizeof frame, sizeof frame);
    return frame;
}

/* An exception that is thrown into a generator passes down its chain of `yield from` or `await`.
 * Before 3.12, those frames look as if C code had called them, though no evaluator runs them. */
static bool may_be_delegator(const struct capture *capture, size_t index)
{
    return (frame_at(capture, index).code & US_PYTHON_PAUSED) &&
           (!index || (frame_at(capture, index - 1).code & US_PYTHON_ENTRY));
}

static bool ends_stretch(const struct capture *capture, size_t index)
{
    return (frame_at(capture, index).code & (US_PYTHON_ENTRY | US_PYTHON_ENTRY_MARK)) &&
           !(capture->has_delegators && may_be_delegator(capture, index));
}

static size_t count_stretches(const struct capture *capture)
{
    size_t count = 0;
    for (size_t i = 0; i < capture->header.frame_count; i++)
        count += ends_stretch(capture, i);
    return count;
}

static bool is_in_evaluator(const struct us_reading *reading, size_t index)
{
    const struct us_python *python = reading->layout;
    uint64_t site = us_frame_site(&reading->stack.frames[index]);
    return site - python->evaluator < python->evaluator_size ||
           site - python->cold_part < python->cold_size;
}

/* It has no name in a stripped build, but the first branch that leaves the symbol leads there. */
static void find_cold_part(struct us_python *python, const struct us_region *region)
{
    uint64_t start = python->evaluator - region->bias;
    struct us_insn insn;
    struct us_fde fde;
    python->sought_cold_part = true;
    for (struct us_position at = {start, false}; at.address - start < python->evaluator_size &&
                                                 us_code_decode_at(region->module, at, &insn);
         at.address += insn.length) {
        if (insn.flow != US_FLOW_JUMP || insn.condition == US_ALWAYS ||
            insn.target_reg != US_REG_NONE || insn.target - start < python->evaluator_size)
            continue;
        if (us_find_in_eh_frame(region->module, insn.target, &fde) == US_FOUND) {
            python->cold_part = fde.start + region->bias;
            python->cold_size = fde.size;
        }
        return;
    }
}

static void seek_cold_part(const struct us_reading *reading)
{
    struct us_python *python = reading->layout;
    for (size_t i = 0; !python->sought_cold_part && i < reading->stack.count; i++) {
        const struct us_region *region = reading->stack.frames[i].region;
        if (reading->is_own[i] && region && region->module)
            find_cold_part(python, region);
    }
}

/* Adds the frame that holds `address`, which lies beyond those added so far. */
static bool add_host(const struct us_reading *reading, struct hosts *hosts, uint64_t address)
{
    const struct us_frame *frames = reading->stack.frames;
    uint64_t offset = address - reading->dump.address;
    size_t i = hosts->count ? hosts->frames[hosts->count - 1] + 1U : 0;
    for (; i + 1 < reading->stack.count && hosts->count < US_MAX_RUNTIME_FRAMES; i++)
        if (offset >= frames[i].stack_offset && offset < frames[i + 1].stack_offset &&
            frames[i + 1].stack_offset != UINT32_MAX) {
            if (reading->is_own[i])
                hosts->frames[hosts->count++] = (uint16_t)i;
            return reading->is_own[i];
        }
    return false;
}

/* Returns false if the evaluator's calls do not bear out a capture that left out the innermost. */
static bool find_hosts_by_marks(const struct us_reading *reading, const struct capture *capture,
                                struct hosts *hosts)
{
    for (size_t i = 0; i < capture->header.frame_count; i++) {
        uint64_t code = frame_at(capture, i).code;
        if ((code & US_PYTHON_ENTRY_MARK) && !add_host(reading, hosts, code))
            break;
    }
    if (!capture->header.is_entering)
        return true;
    size_t calls = 0;
    for (size_t i = 1; i < reading->stack.count; i++)
        calls += is_in_evaluator(reading, i);
    return is_in_evaluator(reading, 0) && calls == hosts->count;
}

/* A frame is also paused while it starts, ends or is traced, so the number of calls must tell. */
static bool find_hosts_by_c_frames(const struct us_reading *reading, struct capture *capture,
                                   struct hosts *hosts)
{
    const struct us_python *python = reading->layout;
    for (uint64_t c_frame = capture->header.c_frame; add_host(reading, hosts, c_frame);)
        if (!us_memory_read(&reading->dump, c_frame + python->plan.c_frame_previous, sizeof c_frame,
                            US_HOST_BIG_ENDIAN, &c_frame))
            break;
    size_t stretches = count_stretches(capture);
    capture->has_delegators = true;
    size_t sure_stretches = count_stretches(capture);
    if (reading->stack.end != US_END_ROOT)
        return sure_stretches == stretches && !capture->header.is_entering;
    capture->has_delegators = hosts->count == sure_stretches && !capture->header.is_entering;
    if (capture->has_delegators || !is_in_evaluator(reading, 0))
        return !capture->header.is_entering;
    /* The evaluator links its C frame and its first Python frame a few instructions apart. */
    bool leaf_is_linked = hosts->count && !hosts->frames[0];
    if (leaf_is_linked && hosts->count == stretches + 1)
        memmove(hosts->frames, hosts->frames + 1, --hosts->count * sizeof *hosts->frames);
    else if (capture->header.is_entering)
        return false;
    else if (!leaf_is_linked && hosts->count + 1 == stretches)
        hosts->stretches_skipped = 1;
    return true;
}

/* 3.9 leaves nothing, so the calls are counted. There a delegator does not lead to its caller. */
static bool find_hosts_by_counting(const struct us_reading *reading, const struct capture *capture,
                                   struct hosts *hosts)
{
    size_t stretches = count_stretches(capture);
    for (size_t i = 0; i + 1 < reading->stack.count && hosts->count < US_MAX_RUNTIME_FRAMES; i++)
        if (is_in_evaluator(reading, i))
            hosts->frames[hosts->count++] = (uint16_t)i;
    if (hosts->count == stretches + 1)
        memmove(hosts->frames, hosts->frames + 1, --hosts->count * sizeof *hosts->frames);
    if (hosts->count != stretches || reading->stack.end != US_END_ROOT)
        hosts->count = 0;
    return !may_be_delegator(capture, capture->header.frame_count - 1);
}

/* With `python -X perf`, the evaluator is called through a trampoline that has the name. */
static bool has_trampoline(const struct us_reading *reading, size_t host)
{
    const struct us_region *caller =
        host + 1 < reading->stack.count ? reading->stack.frames[host + 1].region : NULL;
    return caller && caller->kind == US_REGION_ANONYMOUS;
}

static void add_frame(struct us_reading *reading, const struct capture *capture,
                      const struct us_python_frame *frame, size_t host)
{
    const struct us_python *python = reading->layout;
    const struct us_python_code *code = us_python_code(reading, frame, capture->copies);
    if (code && code->is_shim)
        return;
    uint32_t *line =
        code && code->has_lines ? us_notebook_line(reading->notebook, code, frame->position) : NULL;
    if (line && *line == US_NONE)
        *line = us_python_line(python->minor,
                               (struct us_bytes){code->line_table, code->line_table_size},
                               code->function->first_line, frame->position);
    us_reading_add(reading, US_LANGUAGE_PYTHON, code ? code->function : NULL, line ? *line : 0,
                   host);
    if (has_trampoline(reading, host))
        reading->is_own[host + 1] = true;
}

/* Where the native stack breaks, as in code that Numba generated, the Python frames beyond are no
 * less certain. They get the evaluator for a host, above a gap. Returns whether they have. */
static bool add_host_past_break(struct us_reading *reading, struct hosts *hosts)
{
    const struct us_python *python = reading->layout;
    struct us_stack *stack = &reading->stack;
    /* Otherwise the walk may have passed their true host. */
    for (size_t i = hosts->count ? hosts->frames[hosts->count - 1] + 1U : 0; i < stack->count; i++)
        if (is_in_evaluator(reading, i) || stack->frames[i].callee_skipped ||
            stack->frames[i].via == US_VIA_CHAIN)
            return false;
    const struct us_region *region = reading->space.find(reading->space.context, python->evaluator);
    if (!region || stack->count == stack->capacity || hosts->count == US_MAX_RUNTIME_FRAMES)
        return false;
    reading->is_own[stack->count] = true;
    hosts->frames[hosts->count++] = (uint16_t)stack->count;
    stack->frames[stack->count++] = (struct us_frame){
        python->evaluator,         region, US_VIA_RUNTIME, .exact = true, .callee_skipped = true,
        .stack_offset = UINT32_MAX};
    return true;
}

static void add_frames(struct us_reading *reading, struct capture *capture)
{
    const struct us_python_plan *plan = &((const struct us_python *)reading->layout)->plan;
    struct hosts hosts;
    hosts.count = hosts.stretches_skipped = 0;
    bool agree = plan->frame_owner != US_PYTHON_ABSENT
                     ? find_hosts_by_marks(reading, capture, &hosts)
                 : plan->thread_c_frame != US_PYTHON_ABSENT
                     ? find_hosts_by_c_frames(reading, capture, &hosts)
                     : find_hosts_by_counting(reading, capture, &hosts);

    size_t placed = hosts.count + hosts.stretches_skipped;
    bool has_more = placed < count_stretches(capture);
    if (!agree || !ends_stretch(capture, capture->header.frame_count - 1) ||
        (has_more && reading->stack.end == US_END_ROOT)) {
        us_reading_gap(reading, US_GAP_CHANGED);
        return;
    }
    /* Failing that, the stack's end says that frames are missing. */
    bool last_takes_rest = has_more && add_host_past_break(reading, &hosts);
    for (size_t i = 0, stretch = 0;
         i < capture->header.frame_count && (stretch < placed || last_takes_rest); i++) {
        struct us_python_frame frame = frame_at(capture, i);
        if (stretch >= hosts.stretches_skipped && !(frame.code & US_PYTHON_ENTRY_MARK))
            add_frame(reading, capture, &frame, hosts.frames[stretch - hosts.stretches_skipped]);
        stretch += stretch < placed && ends_stretch(capture, i);
    }
}

/* BPF sends these once, so they are read even from a sample that is of no other use. */
static void take_copies(struct us_reading *reading, const struct capture *capture)
{
    for (size_t i = 0; capture->copies.size && i < capture->header.frame_count; i++) {
        struct us_python_frame frame = frame_at(capture, i);
        if (!(frame.code & US_PYTHON_ENTRY_MARK))
            us_python_code(reading, &frame, capture->copies);
    }
}

static bool runs_unnamed_python(const struct us_reading *reading)
{
    for (size_t i = 0; i < reading->stack.count; i++)
        if (is_in_evaluator(reading, i) && has_trampoline(reading, i))
            return false;
    for (size_t i = 1; i < reading->stack.count; i++)
        if (is_in_evaluator(reading, i))
            return true;
    return reading->stack.count && is_in_evaluator(reading, 0);
}

/* The evaluator links a frame before it fills it in, and what was there may lead back to it. */
static bool runs_in_a_circle(const struct capture *capture)
{
    uint64_t last_mark = 0;
    for (size_t i = 0; i < capture->header.frame_count; i++) {
        uint64_t code = frame_at(capture, i).code;
        if ((code & US_PYTHON_ENTRY_MARK) && code <= last_mark)
            return true;
        last_mark = code & US_PYTHON_ENTRY_MARK ? code : last_mark;
    }
    return false;
}

static void describe(struct us_reading *reading)
{
    const struct us_python *python = reading->layout;
    struct capture capture;
    seek_cold_part(reading);
    if (!parse_capture(reading->captured, &capture) ||
        capture.header.code_type != python->plan.code_type) {
        if (runs_unnamed_python(reading))
            us_reading_gap(reading, reading->can_capture ? US_GAP_TOO_EARLY : US_GAP_NO_BPF);
        return;
    }
    take_copies(reading, &capture);
    if (capture.header.end == US_PYTHON_TOO_DEEP)
        us_reading_gap(reading, runs_in_a_circle(&capture) ? US_GAP_CHANGED : US_GAP_TOO_DEEP);
    else if (capture.header.end == US_PYTHON_WHOLE && capture.header.frame_count &&
             reading->stack.count)
        add_frames(reading, &capture);
    else if (runs_unnamed_python(reading))
        us_reading_gap(reading, US_GAP_CHANGED);
}

static bool recognize(const struct us_exports *exports, const struct us_arch *arch, void *layout,
                      enum us_gap *gap)
{
    bool supported = false, found = us_python_recognize(layout, exports, &supported);
    *gap =
        supported && arch->word_size == 8 && !arch->big_endian ? US_GAP_NONE : US_GAP_UNSUPPORTED;
    return found;
}

static void relocate(void *layout, uint64_t shift)
{
    struct us_python *python = layout;
    python->plan.first_interpreter += shift;
    python->plan.code_type += shift;
    python->evaluator += shift;
}

static struct us_bytes capture_plan(const void *layout)
{
    const struct us_python_plan *plan = &((const struct us_python *)layout)->plan;
    return (struct us_bytes){(const uint8_t *)plan, sizeof *plan};
}

const struct us_runtime us_cpython = {
    .language = US_LANGUAGE_PYTHON,
    .layout_size = sizeof(struct us_python),
    .patience = 20, /* for what is too large for BPF to copy */
    .library = "python",
    .export_prefixes =
        (const char *const[]){"_PyRuntime", "_PyEval_EvalFrameDefault", "PyCode_Type", "Py_Version",
                              "PyIter_Send", "PyFrame_GetBack", "_Py_ForgetReference", NULL},
    .recognize = recognize,
    .relocate = relocate,
    .capture_plan = capture_plan,
    .capture_still = us_python_capture_still,
    .describe = describe,
};
