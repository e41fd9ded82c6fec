#include "runtime/runtime.h"

void us_reading_gap(struct us_reading *reading, enum us_gap gap)
{
    if (reading->gap == US_GAP_NONE || reading->gap == US_GAP_NO_LEAF_LINES)
        reading->gap = gap;
}

void us_reading_failed(struct us_reading *reading)
{
    us_reading_gap(reading, reading->remote->gone ? US_GAP_EXITED : US_GAP_CHANGED);
}

void us_reading_add(struct us_reading *reading, enum us_language language,
                    const struct us_runtime_function *function, uint32_t line, size_t host)
{
    if (reading->frames.count == US_MAX_RUNTIME_FRAMES) {
        us_reading_gap(reading, US_GAP_TOO_DEEP);
        return;
    }
    if (!function) {
        us_reading_failed(reading);
        function = us_unknown_function(language);
        line = 0;
    }
    if (!us_vec_push(&reading->frames, (struct us_runtime_frame){function, line, (uint32_t)host}))
        reading->notebook->out_of_memory = true;
}

void us_reading_guided(struct us_reading *reading, struct us_guided_frame frame)
{
    if (!us_vec_push(&reading->guided, frame))
        reading->notebook->out_of_memory = true;
}

const struct us_guided_frame *us_reading_find_guided(const struct us_reading *reading, size_t index,
                                                     size_t *from)
{
    const struct us_frame *frame = &reading->stack.frames[index];
    if (*from == reading->guided.count)
        return NULL;
    const struct us_guided_frame *guided = &reading->guided.items[*from];
    if (guided->ip != frame->ip || guided->sp - reading->dump.address != frame->stack_offset)
        return NULL;
    ++*from;
    return guided;
}
