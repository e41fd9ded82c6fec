#include "runtime/placement.h"

/* Each stretch of addresses notes the latest code that reaches into it. */
enum { STRETCH = 512, MOST_STRETCHES = 1024 };

/* How long code is believed to stay where it was, once the process can no longer be asked. */
enum { UNCHECKED_NANOSECONDS = 200 * 1000 * 1000 };

#define STRETCHES UINT64_MAX /* a topic that no reader has */

struct stretch {
    struct us_placement *code;
};

static bool overlap(const struct us_placement *left, const struct us_placement *right)
{
    return left->start - right->start < right->size || right->start - left->start < left->size;
}

void us_place_code(struct us_reading *reading, struct us_placement *code)
{
    code->found_at = reading->remote->now;
    code->checked_at = reading->remote->since;
    uint64_t first = code->start / STRETCH;
    uint64_t count = (code->start % STRETCH + code->size + STRETCH - 1) / STRETCH;
    for (uint64_t i = 0; i < count && i < MOST_STRETCHES; i++) {
        struct stretch *stretch = us_notebook_find(reading->notebook, STRETCHES, first + i);
        if (stretch && overlap(stretch->code, code))
            us_doubt_code_until(code,
                                us_remote_doubt_until(reading->remote, stretch->code->checked_at));
        if (!stretch)
            stretch = us_notebook_add(reading->notebook, STRETCHES, first + i, sizeof *stretch);
        if (stretch)
            stretch->code = code;
    }
}

struct us_placement *us_placed_code(const struct us_reading *reading, uint64_t address)
{
    const struct stretch *stretch =
        us_notebook_find(reading->notebook, STRETCHES, address / STRETCH);
    if (!stretch || address - stretch->code->start >= stretch->code->size)
        return NULL;
    const struct us_remote *remote = reading->remote;
    return !remote->gone || remote->sample_time < stretch->code->checked_at + UNCHECKED_NANOSECONDS
               ? stretch->code
               : NULL;
}
