/* What the unwinder is given, a snapshot of a thread, and what it gives back: a stack. */
#ifndef US_UNWIND_STACK_H
#define US_UNWIND_STACK_H

#include "unwind/module.h"

enum { US_MAX_FRAMES = 4096 };

enum us_region_kind {
    US_REGION_MODULE,       /* `module` and `bias` are set */
    US_REGION_NO_BINARY,    /* a file that was not found */
    US_REGION_WRONG_BINARY, /* a file with another build id */
    US_REGION_ANONYMOUS,    /* generated code: no file ever backed it */
    US_REGION_SIGNAL_PAGE,  /* the kernel's page of signal trampolines, contents unknown */
    US_REGION_NO_VDSO,      /* a vDSO that was not found, or has no usable build id */
};

/* A stretch of executable addresses. */
struct us_region {
    uint64_t start, end;
    uint64_t bias; /* run-time address minus link-time address */
    struct us_module *module;
    enum us_region_kind kind;
};

struct us_frame;

/* The executable mappings of a task at one moment. */
struct us_space {
    /* Null when nothing executable is mapped at `address`. Regions outlive the walk's frames. */
    const struct us_region *(*find)(void *context, uint64_t address);
    void *context;
    /* Of any mapping. Bits above it in a return address are a signature. */
    uint64_t highest_address;
    /* For a frame in generated code; false when nothing is known. May be null. */
    bool (*describe)(const struct us_frame *frame, uint64_t time, struct us_generated_code *code);
    uint64_t time;
};

struct us_frame {
    uint64_t ip;                    /* an exact PC or a return address, cleaned of tag bits */
    const struct us_region *region; /* null when unmapped */
    uint8_t via;                    /* enum us_via */
    bool exact;                     /* an exact PC, not a return address */
    bool trampoline;                /* returned to after no call: a signal's, or a fiber's end */
    bool kernel : 1;
    /* The function that this frame called is missing, and lies between it and the frame before. */
    bool callee_skipped : 1;
    /* Only in views: a skipped function as a whole, or without a region whatever was skipped. */
    bool stands_in : 1;
    uint32_t stack_offset; /* this frame's SP above the dump's start; zero in recorded chains */
};

/* The address at which to look up a frame's rule, symbol and line. */
static inline uint64_t us_frame_site(const struct us_frame *frame)
{
    return frame->ip - !(frame->exact || frame->trampoline);
}

/* A runtime knew of this frame, though the walk broke off before it. */
static inline bool us_frame_is_past_break(const struct us_frame *frame)
{
    return frame->via == US_VIA_RUNTIME && frame->callee_skipped;
}

/* The caller sets `frames` and `capacity` (at least 2); the rest is the result. */
struct us_stack {
    struct us_frame *frames;
    size_t capacity, count;
    enum us_end end;
    uint64_t dump_needed; /* with US_END_STACK_TRUNCATED: bytes that would reach the next frame */
    uint64_t last_fp;     /* the frame pointer in the last frame of a walk; zero if unknown */
    bool caller_missing;  /* some caller is known to be left out */
};

/* What is known of one thread at one moment. */
struct us_snapshot {
    const struct us_arch *arch;
    const struct us_space *space;
    const struct us_regs *regs;
    struct us_memory stack;
};

#endif
