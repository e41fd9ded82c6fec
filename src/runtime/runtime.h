/* What the reader of one language runtime offers, and what it is given. A reader changes nothing in
 * the process. It reports a frame only if the sample itself vouches for it; else it names a gap. */
#ifndef US_RUNTIME_RUNTIME_H
#define US_RUNTIME_RUNTIME_H

#include "runtime/exports.h"
#include "runtime/notebook.h"
#include "runtime/remote.h"
#include "unwind/guide.h"

/* A physical frame that the runtime's own rules were applied to. */
struct us_guided_frame {
    uint64_t ip, sp, fp;
    uint64_t position;         /* in the function's code; the reader says in what terms */
    uint64_t callee;           /* what a register may say of the function; the reader's */
    const void *code;          /* the reader's note on it */
    enum us_guidance guidance; /* how the step from it went */
    uint8_t kind;              /* the reader's */
};

/* One sample of one process on its way through a reader. */
struct us_reading {
    const struct us_arch *arch;
    void *layout; /* what `recognize` filled in; the reader may add to it */
    struct us_remote *remote;
    struct us_notebook *notebook;
    struct us_bytes captured; /* what BPF found at the sample's instant */
    bool can_capture;

    struct us_stack stack; /* the user side; `describe` may shorten it, or add one frame */
    struct us_space space;
    const char *(*file_of)(const struct us_frame *frame); /* its binary's path, or empty */
    struct us_memory dump;
    US_VEC(struct us_guided_frame) guided; /* in order of `step`'s calls */

    /* The result. */
    US_VEC(struct us_runtime_frame) frames; /* innermost first */
    enum us_gap gap;
    bool came_late; /* a name was lost that a prompter reading would have had */
    /* For each physical frame: it is the runtime's machinery. Set already for its own binary. */
    bool *is_own;
};

struct us_runtime {
    enum us_language language;
    size_t layout_size;
    unsigned patience;   /* milliseconds within which a sample should be read */
    const char *library; /* part of the name of its shared library, if that is where it lives */
    const char *const *export_prefixes; /* of the symbols that it needs; ends in null */

    /* Whether a binary is this runtime, of whatever version. Fills the zeroed `layout`, or sets
     * `*gap`. */
    bool (*recognize)(const struct us_exports *exports, const struct us_arch *arch, void *layout,
                      enum us_gap *gap);
    /* Makes a fresh layout that of the same binary, `shift` bytes further up. */
    void (*relocate)(void *layout, uint64_t shift);
    /* Null unless BPF has work to do in each sample: what it must know about the process. */
    struct us_bytes (*capture_plan)(const void *layout);
    /* With that: does BPF's work for a thread that is not running. For the caller to free; null
     * when memory runs out. */
    uint8_t *(*capture_still)(const void *layout, struct us_remote *remote, uint64_t thread_pointer,
                              size_t *size);
    /* Null unless the runtime generates code. See struct us_guide. */
    enum us_guidance (*step)(struct us_reading *reading, const struct us_guide_step *step);
    bool (*claims)(struct us_reading *reading, const struct us_snapshot *snapshot,
                   const struct us_frame *frame);
    /* Finds the functions that the frames of `reading->stack` were running. */
    void (*describe)(struct us_reading *reading);
};

/* For readers. A failure for want of memory is noted in the notebook. */

/* A null `function` is one that surely ran there, but whose name could not be read. */
void us_reading_add(struct us_reading *reading, enum us_language language,
                    const struct us_runtime_function *function, uint32_t line, size_t host);
/* Keeps the first reason, but one that is a mere remark gives way. */
void us_reading_gap(struct us_reading *reading, enum us_gap gap);
/* For a structure that could not be read or made no sense. */
void us_reading_failed(struct us_reading *reading);
void us_reading_guided(struct us_reading *reading, struct us_guided_frame frame);
/* What was noted of the `index`th frame, or null. `*from` starts at zero, and indexes ascend. */
const struct us_guided_frame *us_reading_find_guided(const struct us_reading *reading, size_t index,
                                                     size_t *from);

#endif
