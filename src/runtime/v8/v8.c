/* Each JavaScript frame holds its closure. The collector moves objects between the sample and our
 * reading, so a name counts only if two things agree on it: the closure, and the code or bytecode
 * that the frame was running. */
#include "runtime/v8/v8.h"

#include "runtime/v8/code.h"
#include "runtime/v8/function.h"
#include "runtime/v8/heap.h"
#include "runtime/v8/step.h"

enum { ANY = 1 }; /* in place of an address of the interpreter, once one is known */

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

/* Builtins that JavaScript calls have frames like the interpreter's, but for the bytecode. So the
 * interpreter's addresses are those where a closure was once found to agree, and generated copies.
 */
static void describe_interpreted(struct us_reading *reading, const struct us_guided_frame *frame,
                                 uint64_t position, size_t index)
{
    bool is_interpreter =
        frame->code || us_notebook_find(reading->notebook, US_V8_INTERPRETER_SITES, frame->ip);
    const struct us_v8_bytecode *bytecode =
        us_v8_bytecode(reading, us_v8_slot(reading, frame, US_V8_FRAME_BYTECODE),
                       us_v8_slot(reading, frame, US_V8_FRAME_FUNCTION), is_interpreter);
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
    uint64_t closure =
        frame->kind == US_V8_FRAMED ? us_v8_slot(reading, frame, US_V8_FRAME_FUNCTION) : 0;
    bool is_entering = !closure && frame->callee;
    closure = is_entering ? frame->callee : closure;
    bool was_there = code->place.found_at < reading->remote->sample_time;
    if (code->kind == US_V8_BASELINE) {
        bool agrees = was_there ||
                      (closure && us_v8_slot(reading, frame, US_V8_FRAME_BYTECODE) == code->data);
        const struct us_v8_bytecode *bytecode =
            agrees || is_entering ? us_v8_bytecode(reading, code->data, closure, agrees) : NULL;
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
            (frame->region->kind != US_REGION_ANONYMOUS && !us_v8_is_builtin(reading, frame)))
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
        const struct us_guided_frame *leaf =
            callee && callee->kind == US_V8_FRAMELESS ? callee : NULL;
        callee = frame;
        if (!frame)
            continue;
        const struct us_v8_site *site = frame->code;
        const struct us_frame *physical = &reading->stack.frames[i];
        bool is_anonymous = us_v8_is_in_heap(reading, physical);
        bool has_context = frame->kind == US_V8_FRAMED &&
                           us_v8_is_object(us_v8_slot(reading, frame, US_V8_FRAME_CONTEXT));
        reading->is_own[i] |= !is_anonymous;
        if (site && site->code->kind != US_V8_OTHER)
            describe_compiled(reading, frame, i);
        else if (site && site->code->is_regular_expression)
            add_regular_expression(reading, i);
        else if (has_context && (!is_anonymous || site))
            describe_interpreted(
                reading, frame,
                leaf ? leaf->position : us_v8_slot(reading, frame, US_V8_FRAME_POSITION) >> 32, i);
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
    .step = us_v8_step,
    .claims = us_v8_is_generated,
    .describe = describe,
};
