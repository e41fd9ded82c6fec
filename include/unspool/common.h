/* What libunspool and libunspool-unwind share. Enumerations grow: expect values not listed here. */
#ifndef UNSPOOL_COMMON_H
#define UNSPOOL_COMMON_H

#include <stddef.h>
#include <stdint.h>

#define UNSPOOL_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

enum unspool_status {
    UNSPOOL_OK,
    UNSPOOL_ERROR_MEMORY,
    UNSPOOL_ERROR_SYSTEM, /* a system call failed; see system_error */
    UNSPOOL_ERROR_FORMAT, /* a file makes no sense */
    UNSPOOL_ERROR_LIMIT,  /* past a documented limit */
    UNSPOOL_ERROR_USAGE   /* an argument is invalid, or asks for what this release lacks */
};

/* Filled in by a function that fails. Every function accepts null for it. */
struct unspool_error {
    enum unspool_status status;
    int system_error;   /* an errno value, or zero */
    char message[1024]; /* names the file and the cause; may quote untrusted bytes */
};

/* Where a frame came from. */
enum unspool_via {
    UNSPOOL_VIA_SAMPLE,   /* the sample's own IP or registers */
    UNSPOOL_VIA_CHAIN,    /* the call chain that the kernel recorded */
    UNSPOOL_VIA_LBR,      /* the recorded branch stack */
    UNSPOOL_VIA_CFI,      /* .eh_frame or .debug_frame */
    UNSPOOL_VIA_EXIDX,    /* .ARM.exidx */
    UNSPOOL_VIA_SFRAME,   /* .sframe */
    UNSPOOL_VIA_LR,       /* the link register, put into a recorded chain */
    UNSPOOL_VIA_SIGNAL,   /* a signal frame */
    UNSPOOL_VIA_CODE,     /* reading the function's instructions */
    UNSPOOL_VIA_FP,       /* a frame pointer or back chain that no table confirms */
    UNSPOOL_VIA_STITCHED, /* another sample of the thread: a guess */
    UNSPOOL_VIA_RUNTIME   /* the structures of a language runtime, read while recording */
};

/* Why a user stack stopped. Where several apply, the first wins. */
enum unspool_end {
    UNSPOOL_END_KERNEL_THREAD,    /* the task has no user side */
    UNSPOOL_END_NO_STACK,         /* there is no user chain and no stack memory */
    UNSPOOL_END_ROOT,             /* the last frame is the entry of the process or thread */
    UNSPOOL_END_DEPTH_LIMIT,      /* the kernel's limit, the library's or the caller's */
    UNSPOOL_END_CHAIN_END,        /* the recorded chain ended, which proves nothing */
    UNSPOOL_END_UNMAPPED,         /* the address is in no known mapping */
    UNSPOOL_END_NO_BINARY,        /* the mapped file is missing */
    UNSPOOL_END_WRONG_BINARY,     /* the mapped file has another build id */
    UNSPOOL_END_STACK_TRUNCATED,  /* the next frame lies past the stack memory */
    UNSPOOL_END_UNKNOWN_REGISTER, /* the rule needs a register that is not known */
    UNSPOOL_END_NO_UNWIND_INFO,   /* nothing describes the address */
    UNSPOOL_END_BAD_UNWIND_INFO,  /* what describes it leads nowhere */
    UNSPOOL_END_OVERLOAD          /* the recorder had no time or room for the rest */
};

/* The spellings of the JSON formats, such as "cfi" and "stack-truncated". Static strings. */
UNSPOOL_API const char *unspool_via_name(enum unspool_via via);
UNSPOOL_API const char *unspool_end_name(enum unspool_end end);

#ifdef __cplusplus
}
#endif

#endif
