/* HotSpot's code cache: which blob of code holds an address, and which methods run there. */
#ifndef US_RUNTIME_HOTSPOT_CODE_H
#define US_RUNTIME_HOTSPOT_CODE_H

#include "runtime/hotspot/layout.h"
#include "runtime/placement.h"

enum us_jvm_blob_kind {
    US_JVM_STUB,
    US_JVM_ADAPTER,   /* between the calling conventions of interpreted and compiled code */
    US_JVM_CATCHER,   /* finds an exception's handler in the frame of the method that enters it */
    US_JVM_RETHROWER, /* passes one to the caller of a method that has given up its frame */
    US_JVM_INTERPRETER,
    US_JVM_COMPILED, /* a method, or the wrapper of a native one */
};

struct us_jvm_blob {
    struct us_placement place; /* of its instructions */
    enum us_jvm_blob_kind kind;
    uint64_t address, identity;
    uint64_t frame_complete; /* the end of the prologue */
    uint64_t frame_size;     /* in bytes, the return address included; zero when it has none */
    const struct us_runtime_function *function; /* its method, or else its own name */

    /* Of compiled code. */
    uint64_t method, osr_entry, stubs, deopt_handlers[2], original_pc_slot;
    uint64_t pcs, pc_count, scopes, metadata;
};

struct us_jvm_site {
    struct us_jvm_blob *blob;
    bool is_described; /* the compiler listed the methods at just this address */
    bool follows_call;
    uint64_t certain_from; /* the latest of its blob's and its methods' */
    size_t count;          /* at least one */
    struct {
        const struct us_runtime_function *function;
        uint32_t line;
    } frames[]; /* innermost first */
};

const struct us_jvm_heap *us_jvm_heap_at(const struct us_jvm *jvm, uint64_t address);
/* Null when no code is there, or it cannot be read. `exact` is as in a us_frame. */
const struct us_jvm_site *us_jvm_site(struct us_reading *reading, uint64_t address, bool exact);

#endif
