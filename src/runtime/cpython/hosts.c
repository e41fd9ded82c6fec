#include "runtime/cpython/hosts.h"

#include "runtime/cpython/evaluator.h"
#include "runtime/cpython/layout.h"

/* The physical frame of each stretch, innermost first. */
struct hosts {
    uint16_t frames[US_MAX_RUNTIME_FRAMES];
    size_t count;
    size_t stretches_skipped; /* innermost ones, that are just being left */
    bool has_delegators;
};

/* An exception that is thrown into a generator passes down its chain of `yield from` or `await`.
 * Before 3.12, those frames look as if C code had called them, though no evaluator runs them. */
static bool may_be_delegator(const struct us_python_captured *capture, size_t index)
{
    return (us_python_frame_at(capture, index).code & US_PYTHON_PAUSED) &&
           (!index || (us_python_frame_at(capture, index - 1).code & US_PYTHON_ENTRY));
}

static bool ends_stretch(const struct us_python_captured *capture, size_t index,
                         bool has_delegators)
{
    return (us_python_frame_at(capture, index).code & (US_PYTHON_ENTRY | US_PYTHON_ENTRY_MARK)) &&
           !(has_delegators && may_be_delegator(capture, index));
}

static size_t count_stretches(const struct us_python_captured *capture, bool has_delegators)
{
    size_t count = 0;
    for (size_t i = 0; i < capture->header.frame_count; i++)
        count += ends_stretch(capture, i, has_delegators);
    return count;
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
static bool find_hosts_by_marks(const struct us_reading *reading,
                                const struct us_python_captured *capture, struct hosts *hosts)
{
    for (size_t i = 0; i < capture->header.frame_count; i++) {
        uint64_t code = us_python_frame_at(capture, i).code;
        if ((code & US_PYTHON_ENTRY_MARK) && !add_host(reading, hosts, code))
            break;
    }
    return !capture->header.is_entering || (us_python_is_evaluator(reading, 0) &&
                                            us_python_count_evaluators(reading, 1) == hosts->count);
}

/* A frame is also paused while it starts, ends or is traced, so the number of calls must tell. */
static bool find_hosts_by_c_frames(const struct us_reading *reading,
                                   const struct us_python_captured *capture, struct hosts *hosts)
{
    const struct us_python *python = reading->layout;
    for (uint64_t c_frame = capture->header.c_frame; add_host(reading, hosts, c_frame);)
        if (!us_memory_read(&reading->dump, c_frame + python->plan.c_frame_previous, sizeof c_frame,
                            US_HOST_BIG_ENDIAN, &c_frame))
            break;
    size_t stretches = count_stretches(capture, false);
    size_t sure_stretches = count_stretches(capture, true);
    if (reading->stack.end != US_END_ROOT)
        return sure_stretches == stretches && !capture->header.is_entering;
    hosts->has_delegators = hosts->count == sure_stretches && !capture->header.is_entering;
    if (hosts->has_delegators || !us_python_is_evaluator(reading, 0))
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
static bool find_hosts_by_counting(const struct us_reading *reading,
                                   const struct us_python_captured *capture, struct hosts *hosts)
{
    size_t stretches = count_stretches(capture, false);
    for (size_t i = 0; i + 1 < reading->stack.count && hosts->count < US_MAX_RUNTIME_FRAMES; i++)
        if (us_python_is_evaluator(reading, i))
            hosts->frames[hosts->count++] = (uint16_t)i;
    if (hosts->count == stretches + 1)
        memmove(hosts->frames, hosts->frames + 1, --hosts->count * sizeof *hosts->frames);
    if (hosts->count != stretches || reading->stack.end != US_END_ROOT)
        hosts->count = 0;
    return !may_be_delegator(capture, capture->header.frame_count - 1);
}

/* Where the native stack breaks, as in code that Numba generated, the Python frames beyond are no
 * less certain. They get the evaluator for a host, above a gap. */
static void add_host_past_break(struct us_reading *reading, struct hosts *hosts)
{
    const struct us_python *python = reading->layout;
    struct us_stack *stack = &reading->stack;
    /* Otherwise the walk may have passed their true host. */
    for (size_t i = hosts->count ? hosts->frames[hosts->count - 1] + 1U : 0; i < stack->count; i++)
        if (us_python_is_evaluator(reading, i) || stack->frames[i].callee_skipped ||
            stack->frames[i].via == US_VIA_CHAIN)
            return;
    const struct us_region *region = reading->space.find(reading->space.context, python->evaluator);
    if (!region || stack->count == stack->capacity || hosts->count == US_MAX_RUNTIME_FRAMES)
        return;
    reading->is_own[stack->count] = true;
    hosts->frames[hosts->count++] = (uint16_t)stack->count;
    stack->frames[stack->count++] = (struct us_frame){.ip = python->evaluator,
                                                      .region = region,
                                                      .via = US_VIA_RUNTIME,
                                                      .exact = true,
                                                      .callee_skipped = true,
                                                      .stack_offset = UINT32_MAX};
}

/* A greenlet's stack starts in the midst of its parent's, and what lies above is left from any
 * greenlet that has run since. Python's frames end where the greenlet's do. */
static void stop_at_greenlet(struct us_reading *reading, size_t outermost_host)
{
    struct us_stack *stack = &reading->stack;
    size_t start = outermost_host + 1;
    while (start < stack->count && !strstr(reading->file_of(&stack->frames[start]), "/_greenlet."))
        start++;
    if (start < stack->count &&
        (stack->end != US_END_ROOT || us_python_count_evaluators(reading, start))) {
        stack->count = start + 1;
        stack->end = US_END_ROOT;
    }
}

static bool find_hosts(const struct us_reading *reading, const struct us_python_captured *capture,
                       struct hosts *hosts)
{
    const struct us_python *python = reading->layout;
    hosts->count = hosts->stretches_skipped = 0;
    hosts->has_delegators = false;
    if (python->plan.frame_owner != US_PYTHON_ABSENT)
        return find_hosts_by_marks(reading, capture, hosts);
    if (python->plan.thread_c_frame != US_PYTHON_ABSENT)
        return find_hosts_by_c_frames(reading, capture, hosts);
    return find_hosts_by_counting(reading, capture, hosts);
}

bool us_python_find_hosts(struct us_reading *reading, const struct us_python_captured *capture,
                          uint16_t host_of[US_PYTHON_MOST_FRAMES])
{
    struct hosts hosts;
    bool agree = find_hosts(reading, capture, &hosts);
    size_t placed = hosts.count + hosts.stretches_skipped;
    bool has_more = placed < count_stretches(capture, hosts.has_delegators);
    if (!agree || !ends_stretch(capture, capture->header.frame_count - 1, hosts.has_delegators) ||
        (has_more && reading->stack.end == US_END_ROOT)) {
        us_reading_gap(reading, US_GAP_CHANGED);
        return false;
    }
    if (has_more) {
        add_host_past_break(reading, &hosts);
    } else if (hosts.count) {
        stop_at_greenlet(reading, hosts.frames[hosts.count - 1]);
        /* As in a subinterpreter before 3.12. */
        if (us_python_count_evaluators(reading, hosts.frames[hosts.count - 1] + 1U))
            us_reading_gap(reading, US_GAP_CHANGED);
    }
    for (size_t i = 0, stretch = 0; i < capture->header.frame_count; i++) {
        size_t host = stretch - hosts.stretches_skipped;
        host_of[i] = host < hosts.count ? hosts.frames[host] : US_PYTHON_NO_HOST;
        stretch += stretch < placed && ends_stretch(capture, i, hosts.has_delegators);
    }
    return true;
}
