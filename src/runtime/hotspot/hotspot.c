/* Java's frames are all on the thread's own stack, so the dump has them as they were. Every run of
 * them must lead to the stub through which native code called it; one that does not is dropped. */
#include "runtime/hotspot/hotspot.h"

#include "arch/runtimes.h"
#include "runtime/hotspot/code.h"
#include "runtime/hotspot/method.h"
#include "runtime/hotspot/step.h"

/* A virtual thread's outer frames may be in the heap. Its last one on the stack returns to a stub
 * that fetches them, though no call was made there. */
static bool ends_at_return_barrier(const struct us_guided_frame *last)
{
    const struct us_jvm_site *site = last->kind == US_JVM_FRAME_GENERATED ? last->code : NULL;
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
            stack->end = guided && reading->guided.items[guided - 1].guidance == US_GUIDE_STUCK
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
    if (frame->kind == US_JVM_FRAME_INTERPRETED) {
        const struct us_jvm_method *method = frame->code;
        if (method && time < method->certain_from) {
            reading->came_late = true;
            method = NULL;
        }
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
        reading->came_late = true;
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
    .step = us_jvm_step,
    .describe = describe,
};
