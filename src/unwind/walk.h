/* Registers, memory and modules in; addresses and a reason out. */
#ifndef US_UNWIND_WALK_H
#define US_UNWIND_WALK_H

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

/* The executable mappings of a task at one moment. */
struct us_space {
    /* Null when nothing executable is mapped at `address`. Regions outlive the walk's frames. */
    const struct us_region *(*find)(void *context, uint64_t address);
    void *context;
    uint64_t
        highest_address; /* of any mapping; bits above it in a return address are a signature */
};

struct us_frame {
    uint64_t ip;                    /* an exact PC or a return address, cleaned of tag bits */
    const struct us_region *region; /* null when unmapped */
    uint8_t via;                    /* enum us_via */
    bool exact;                     /* an exact PC, not a return address */
    bool trampoline;                /* a signal trampoline: returned to, but after no call */
    bool kernel;
    uint32_t stack_offset; /* this frame's SP above the dump's start; zero in recorded chains */
};

/* The address at which to look up a frame's rule, symbol and line. */
static inline uint64_t us_frame_site(const struct us_frame *frame)
{
    return frame->ip - !(frame->exact || frame->trampoline);
}

/* The caller sets `frames` and `capacity` (at least 2); the rest is the result. */
struct us_stack {
    struct us_frame *frames;
    size_t capacity, count;
    enum us_end end;
    uint64_t dump_needed; /* with US_END_STACK_TRUNCATED: bytes that would reach the next frame */
    bool caller_missing;  /* a recorded chain is known to skip a caller that we cannot restore */
};

/* Holds the rule cache. One for each thread; it must not outlive the modules that it has seen. */
struct us_unwinder;
struct us_unwinder *us_unwinder_create(void);
void us_unwinder_destroy(struct us_unwinder *unwinder);

/* What is known of one thread at one moment. */
struct us_snapshot {
    const struct us_arch *arch;
    const struct us_space *space;
    const struct us_regs *regs;
    struct us_memory stack;
};

/* Walks from regs->pc, which becomes the first frame, exact and via US_VIA_SAMPLE. */
void us_unwind(struct us_unwinder *unwinder, const struct us_snapshot *snapshot,
               struct us_stack *stack);

#endif
