/* The ways in which a function can build its frame. */
#include "program.h"

#include <alloca.h>
#include <stdarg.h>

static APART long frameless_leaf(long a, long b)
{
    return a * 3 + (b ^ a);
}

static APART long leaf_with_locals(long index)
{
    volatile long table[6] = {0};
    table[index & 3] = index;
    return table[1] + table[5];
}

/* Needs more registers than any CPU has free, so it saves some, perhaps below SP. */
static APART long crowded_leaf(const volatile long *in)
{
    long a = in[0], b = in[1], c = in[2], d = in[3], e = in[4], f = in[5], g = in[6], h = in[7];
    long i = in[0], j = in[1], k = in[2], l = in[3], m = in[4], n = in[5], o = in[6], p = in[7];
    long q = in[0], r = in[1], s = in[2], t = in[3];
    sink = 0;
    long mixed = (in[0] ^ t) + (in[1] ^ s) + (in[2] ^ r) + (in[3] ^ q);
    mixed = (((((((mixed ^ p) + o) ^ n) + m) ^ l) + k) ^ j) + i;
    return (((((((mixed ^ h) + g) ^ f) + e) ^ d) + c) ^ b) + a;
}

static APART long saves_many(long seed)
{
    long a = opaque(seed), b = opaque(a + 1), c = opaque(b + 1), d = opaque(c + 1);
    long e = opaque(d + 1), f = opaque(e + 1), g = opaque(f + 1), h = opaque(g + 1);
    return (((((((opaque(h) ^ a) + b) ^ c) + d) ^ e) + f) ^ g) + h;
}

static APART double saves_floats(double x)
{
#ifdef __ALTIVEC__
    __asm__ volatile("" ::
                         : "v31"); /* whose DWARF number is also an old one for the link register */
#endif
    double a = x * 1.5, b = x + (double)opaque(2), c = a - (double)opaque(3);
    return a * b + c * (double)opaque(4);
}

/* The frame is built only on the slow path. */
static APART long shrink_wrapped(long value)
{
    if (value < 0)
        return -value;
    char buffer[48];
    fill(buffer, sizeof buffer);
    return buffer[0] + opaque(value) * value;
}

static APART long with_alloca(long size)
{
    volatile long values[8] = {size};
    long total = 0;
    for (long round = 0; round < 2; round++) {
        char *bytes = alloca((size_t)(size + round));
        fill(bytes, (size_t)size);
        total += bytes[0] + crowded_leaf(values);
    }
    return total;
}

static APART long with_arrays_in_a_loop(long count)
{
    long total = 0;
    for (long size = 1; size <= count; size++) {
        int cells[size * 5];
        fill(cells, sizeof cells);
        total += cells[0];
    }
    return total;
}

static APART long over_aligned(long value)
{
    _Alignas(128) char line[128];
    fill(line, sizeof line);
    return line[0] + value;
}

static APART long over_aligned_with_alloca(long size, long a, long b, long c, long d, long e,
                                           long f)
{
    _Alignas(64) char line[64];
    char *bytes = alloca((size_t)size);
    fill(line, sizeof line);
    fill(bytes, (size_t)size);
    return line[0] + bytes[0] + a + b + c + d + e + f;
}

/* Too large for the immediate of one instruction on RISC CPUs; the next, on Power and s390x too. */
static APART long large_frame(long value)
{
    char page[5000];
    fill(page, sizeof page);
    return page[0] + value;
}

static APART long huge_frame(long value)
{
    char pages[35000];
    fill(pages, sizeof pages);
    return pages[0] + value;
}

static APART long variadic(int count, ...)
{
    va_list arguments;
    va_start(arguments, count);
    long total = (long)va_arg(arguments, double);
    while (count--)
        total += opaque(va_arg(arguments, long));
    va_end(arguments);
    return total;
}

struct record {
    long fields[6];
};

/* On i386 the callee pops the pointer to the result; ARM splits the argument with the stack. */
APART struct record pass_record(long scale, struct record record)
{
    fill(&record, sizeof record);
    record.fields[2] *= scale;
    return record;
}

static APART long uses_records(long seed)
{
    struct record record = {{seed, 2, 3}};
    record = pass_record(seed, record);
    return pass_record(opaque(2), record).fields[2];
}

/* 32-bit CPUs call the compiler's runtime, which is written in assembly, for these. */
static APART long divides(long seed)
{
    long long wide = (long long)opaque(seed + 6) << 20;
    return (long)(wide / opaque(7) + wide % opaque(5)) + opaque(1000) / seed;
}

void run_frames(long seed)
{
    sink = frameless_leaf(seed, opaque(2)) + leaf_with_locals(seed) + saves_many(seed);
    sink = (long)saves_floats((double)seed);
    sink = shrink_wrapped(-seed) + shrink_wrapped(seed);
    sink = with_alloca(seed + 20) + with_arrays_in_a_loop(seed + 1);
    sink = over_aligned(seed);
    sink = over_aligned_with_alloca(seed + 30, seed, sink, sink, sink, sink, sink);
    sink = large_frame(seed) + huge_frame(seed);
    sink = variadic(9, 0.5, seed, 2L, 3L, 4L, 5L, 6L, 7L, 8L, 9L);
    sink = uses_records(seed) + divides(seed);
}
