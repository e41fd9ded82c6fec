/* Turns the frames that BPF captured into functions and lines, or into a reason why not. */
#include "runtime/cpython/cpython.h"

#include "runtime/cpython/code.h"
#include "runtime/cpython/evaluator.h"
#include "runtime/cpython/hosts.h"
#include "runtime/cpython/layout.h"
#include "runtime/cpython/lines.h"
#include "runtime/cpython/still.h"

static bool parse_capture(struct us_bytes bytes, struct us_python_captured *capture)
{
    struct us_cursor cursor = us_cursor_over(bytes, US_HOST_BIG_ENDIAN);
    struct us_bytes header = us_read_bytes(&cursor, sizeof capture->header);
    if (cursor.failed || !header.data)
        return false;
    memcpy(&capture->header, header.data, header.size);
    capture->frames = us_read_bytes(&cursor, (uint64_t)capture->header.frame_count *
                                                 sizeof(struct us_python_frame));
    capture->copies = us_read_bytes(&cursor, us_cursor_left(&cursor));
    return !cursor.failed && capture->header.frame_count <= US_PYTHON_MOST_FRAMES;
}

/* With `python -X perf`, the evaluator is called through a trampoline that has the name. */
static bool has_trampoline(const struct us_reading *reading, size_t host)
{
    const struct us_region *caller =
        host + 1 < reading->stack.count ? reading->stack.frames[host + 1].region : NULL;
    return caller && caller->kind == US_REGION_ANONYMOUS;
}

static void add_frame(struct us_reading *reading, const struct us_python_captured *capture,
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

static void add_frames(struct us_reading *reading, const struct us_python_captured *capture)
{
    uint16_t hosts[US_PYTHON_MOST_FRAMES];
    if (!us_python_find_hosts(reading, capture, hosts))
        return;
    for (size_t i = 0; i < capture->header.frame_count; i++) {
        struct us_python_frame frame = us_python_frame_at(capture, i);
        if (hosts[i] != US_PYTHON_NO_HOST && !(frame.code & US_PYTHON_ENTRY_MARK))
            add_frame(reading, capture, &frame, hosts[i]);
    }
}

/* BPF sends these once, so they are read even from a sample that is of no other use. */
static void take_copies(struct us_reading *reading, const struct us_python_captured *capture)
{
    for (size_t i = 0; capture->copies.size && i < capture->header.frame_count; i++) {
        struct us_python_frame frame = us_python_frame_at(capture, i);
        if (!(frame.code & US_PYTHON_ENTRY_MARK))
            us_python_code(reading, &frame, capture->copies);
    }
}

static bool runs_unnamed_python(const struct us_reading *reading)
{
    for (size_t i = 0; i < reading->stack.count; i++)
        if (us_python_is_evaluator(reading, i) && has_trampoline(reading, i))
            return false;
    return us_python_count_evaluators(reading, 0);
}

/* The evaluator links a frame before it fills it in, and what was there may lead back to it. */
static bool runs_in_a_circle(const struct us_python_captured *capture)
{
    uint64_t last_mark = 0;
    for (size_t i = 0; i < capture->header.frame_count; i++) {
        uint64_t code = us_python_frame_at(capture, i).code;
        if ((code & US_PYTHON_ENTRY_MARK) && code <= last_mark)
            return true;
        last_mark = code & US_PYTHON_ENTRY_MARK ? code : last_mark;
    }
    return false;
}

static void describe(struct us_reading *reading)
{
    const struct us_python *python = reading->layout;
    struct us_python_captured capture;
    us_python_seek_cold_part(reading);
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
