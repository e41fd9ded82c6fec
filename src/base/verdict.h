/* Where a frame came from and why a stack stopped. Recordings store these numbers, and the public
 * headers repeat them: add to the end, never renumber. */
#ifndef US_BASE_VERDICT_H
#define US_BASE_VERDICT_H

enum us_via {
    US_VIA_SAMPLE,
    US_VIA_CHAIN,
    US_VIA_LBR,
    US_VIA_CFI,
    US_VIA_EXIDX,
    US_VIA_SFRAME,
    US_VIA_LR,
    US_VIA_SIGNAL,
    US_VIA_CODE,
    US_VIA_FP,
    US_VIA_STITCHED,
    US_VIA_RUNTIME,
    US_VIA_COUNT
};

/* Where several apply, the first wins. */
enum us_end {
    US_END_KERNEL_THREAD,
    US_END_NO_STACK,
    US_END_ROOT,
    US_END_DEPTH_LIMIT,
    US_END_CHAIN_END,
    US_END_UNMAPPED,
    US_END_NO_BINARY,
    US_END_WRONG_BINARY,
    US_END_STACK_TRUNCATED,
    US_END_UNKNOWN_REGISTER,
    US_END_NO_UNWIND_INFO,
    US_END_BAD_UNWIND_INFO,
    US_END_OVERLOAD,
    US_END_COUNT
};

const char *us_via_name(enum us_via via);
const char *us_end_name(enum us_end end);

/* True when outer frames are known to be missing. The end of a recorded chain proves nothing
 * either way, and a sample that never had a user stack has lost none. */
static inline _Bool us_end_is_broken(enum us_end end)
{
    return end > US_END_ROOT && end != US_END_CHAIN_END;
}

#endif
