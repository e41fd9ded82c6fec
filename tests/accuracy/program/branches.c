/* The ways in which control can leave a function, or jump about in one. */
#include "program.h"

#include <stdlib.h>

static APART long descend(long depth)
{
    if (depth == 0)
        return opaque(1);
    long below = descend(depth - 1);
    sink = below;
    return below ^ depth;
}

static APART long is_odd(long value);

static APART long is_even(long value)
{
    return value == 0 ? 1 : is_odd(value - 1);
}

static APART long is_odd(long value)
{
    return value == 0 ? 0 : is_even(value - 1);
}

static APART long tail_call_after_frame(long value)
{
    return is_even(opaque(value) + opaque(1) + value);
}

static APART long tail_call_through_pointer(long (*const volatile *function)(long), long value)
{
    return (*function)(opaque(value));
}

static APART long switch_in_leaf(long key, long value)
{
    switch (key) {
    case 0:
        return value + 11;
    case 1:
        return value * 7;
    case 2:
        sink = value;
        return 3;
    case 3:
        return value ^ sink;
    case 4:
        return value << 3;
    case 5:
        return sink - value;
    case 6:
        return value >> 1;
    default:
        return 0;
    }
}

/* No default: every way out leads through the table. */
static APART long switch_in_frame(long key)
{
    char name[24];
    fill(name, sizeof name);
    switch (key & 7) {
    case 0:
        return opaque(name[0]) + 1;
    case 1:
        return descend(1) * key;
    case 2:
        return is_odd(key) - name[0];
    case 3:
        sink = opaque(key);
        return 5;
    case 4:
        return opaque(opaque(key)) ^ 9;
    case 5:
        return name[0];
    case 6:
        return switch_in_leaf(key, name[0]) + 2;
    default:
        return sink;
    }
}

static APART long interpret(const volatile unsigned char *program)
{
    static const void *const handlers[] = {&&add, &&call, &&store, &&stop};
    long value = 0;
    goto *handlers[*program++];
add:
    value += 3;
    goto *handlers[*program++];
call:
    value += opaque(value);
    goto *handlers[*program++];
store:
    sink = value;
    goto *handlers[*program++];
stop:
    return value;
}

static APART __attribute__((cold)) void complain(long value)
{
    sink = opaque(value) + 1;
}

/* GCC moves the unlikely half to a section of its own. The call that never returns ends a block. */
static APART long with_cold_path(long value)
{
    long kept = opaque(value);
    if (kept > 1000)
        abort();
    if (kept == 3) {
        complain(kept);
        kept += opaque(value);
        complain(kept);
    }
    return kept + opaque(value);
}

static APART long vector_loop(const int *values, long count)
{
    int total = 0;
    for (long i = 0; i < count; i++)
        total += values[i] * 3;
    return total;
}

_Noreturn void give_up(jmp_buf escape, long reason)
{
    char note[32];
    fill(note, sizeof note);
    longjmp(escape, (int)reason + note[0]);
}

void run_branches(long seed)
{
    static long (*const volatile functions[])(long) = {descend, is_odd};
    static const unsigned char program[] = {0, 1, 2, 1, 0, 3};
    static int values[19];
    sink = descend(seed + 3) + tail_call_after_frame(seed);
    sink = tail_call_through_pointer(&functions[seed & 1], 2) + functions[0](1);
    for (long key = 0; key < seed + 7; key++)
        sink = switch_in_leaf(key, seed) + switch_in_frame(key);
    sink = interpret(program + (seed & 1)) + with_cold_path(seed) + with_cold_path(opaque(3));
    fill(values, sizeof values);
    sink = vector_loop(values, opaque(19));
}
