#include "arch/runtimes.h"

const struct us_hotspot_frames *us_hotspot_frames(const struct us_arch *arch)
{
    static const struct us_hotspot_frames x86_64 = {
        .caller_sp_register = 13,
        .bytecode_register = 13,
        .thrower_register = 1,
        .caller_sp = -8,
        .sp_at_call = -16,
        .method = -24,
        .bytecode = -64,
        .fixed_end = -72,
    };
    return arch == &us_x86_64 ? &x86_64 : NULL;
}

const struct us_v8_frames *us_v8_frames(const struct us_arch *arch)
{
    static const struct us_v8_frames x86_64 = {.closure_register = 5};
    return arch == &us_x86_64 ? &x86_64 : NULL;
}
