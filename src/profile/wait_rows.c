#include "profile/wait_rows.h"

#include "profile/wait_shape.h"

static uint32_t caller_at(struct us_nodes nodes, uint32_t node, size_t distance)
{
    for (; distance && node != US_NONE; distance--)
        node = nodes.items[node].parent;
    return node;
}

static void name_inner_frames(struct us_nodes nodes, const struct us_location *locations,
                              uint32_t node, struct us_inner_frames *frames)
{
    frames->count = 0;
    while (node != US_NONE && us_inner_frames_add(frames, &locations[nodes.items[node].location],
                                                  nodes.items[node].kernel))
        node = nodes.items[node].parent;
}

void us_fold_wait(struct us_nodes nodes, const struct us_location *locations, struct us_row *row)
{
    struct us_inner_frames frames;
    name_inner_frames(nodes, locations, row->node, &frames);
    struct us_wait_shape shape = us_shape_of_wait(row->wait, &frames);
    row->wait = (uint8_t)shape.kind;
    row->node = caller_at(nodes, row->node, shape.folded);
    row->call_distance = (uint8_t)(shape.call - shape.folded);
}

bool us_fold_waker(struct us_stack_tree *stacks, const struct us_location *locations,
                   struct us_row *row, bool *by_interrupt)
{
    struct us_nodes nodes = us_stack_tree_nodes(stacks);
    struct us_inner_frames frames;
    name_inner_frames(nodes, locations, row->node, &frames);
    struct us_waker_shape shape = us_shape_of_waker(&frames);
    row->node = caller_at(nodes, row->node, shape.folded);
    *by_interrupt = shape.interrupt != 0;
    if (!shape.interrupt)
        return true;
    struct us_node path[US_INNER_FRAMES];
    size_t count = shape.interrupt - shape.folded;
    for (size_t i = 0; i < count; i++)
        path[i] = nodes.items[i ? path[i - 1].parent : row->node];
    row->end = US_END_NO_STACK;
    return us_stack_tree_add_path(stacks, path, count, &row->node);
}

uint32_t us_waiting_call(struct us_nodes nodes, const struct us_row *row)
{
    return caller_at(nodes, row->node, row->call_distance);
}

const struct us_line *us_waiting_line(const struct us_location *call, enum us_wait wait)
{
    return wait == US_WAIT_PREEMPTED ? call->lines : us_location_physical(call);
}

const char *us_wait_label(struct us_arena *arena, const char *call, enum us_wait wait)
{
    return us_arena_format(arena, "%s%s[%s]", call ? call : "", call ? " " : "",
                           us_wait_name(wait));
}
