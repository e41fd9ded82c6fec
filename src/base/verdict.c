#include "base/verdict.h"

const char *us_via_name(enum us_via via)
{
    static const char *const names[US_VIA_COUNT] = {
        "sample", "chain",  "lbr",  "cfi", "exidx",    "sframe",
        "lr",     "signal", "code", "fp",  "stitched", "runtime",
    };
    return (unsigned)via < US_VIA_COUNT ? names[via] : "unknown";
}

const char *us_end_name(enum us_end end)
{
    static const char *const names[US_END_COUNT] = {
        "kernel-thread",  "no-stack",        "root",         "depth-limit",     "chain-end",
        "unmapped",       "no-binary",       "wrong-binary", "stack-truncated", "unknown-register",
        "no-unwind-info", "bad-unwind-info", "overload",
    };
    return (unsigned)end < US_END_COUNT ? names[end] : "unknown";
}
