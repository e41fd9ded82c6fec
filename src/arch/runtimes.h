/* What the frames of language runtimes look like on each CPU. These return null where we do not
 * know. On all that are described, a call pushes its return address, and a frame pointer points at
 * the saved one, just below that. */
#ifndef US_ARCH_RUNTIMES_H
#define US_ARCH_RUNTIMES_H

#include "arch/arch.h"

struct us_hotspot_frames {
    uint8_t caller_sp_register; /* on entry to an interpreted method */
    uint8_t bytecode_register;
    uint8_t thrower_register; /* the return address of the call that an exception comes out of */
    /* In an interpreted frame, in bytes from the frame pointer. */
    int8_t caller_sp, sp_at_call, method, bytecode, fixed_end;
};

const struct us_hotspot_frames *us_hotspot_frames(const struct us_arch *arch);

/* V8 says the rest itself. */
struct us_v8_frames {
    uint8_t closure_register; /* on entry to a function */
};

const struct us_v8_frames *us_v8_frames(const struct us_arch *arch);

#endif
