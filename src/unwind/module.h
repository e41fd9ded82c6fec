/* A binary as the unwinder sees it: bytes at link-time addresses. The owner fills it in and keeps
 * the bytes alive; after that any number of threads may unwind through it. */
#ifndef US_UNWIND_MODULE_H
#define US_UNWIND_MODULE_H

#include "arch/arch.h"

#include <stdatomic.h>

/* Empty when the binary has no such section. */
struct us_section {
    uint64_t address;
    struct us_bytes bytes;
};

struct us_segment {
    uint64_t address;
    struct us_bytes bytes;
    bool executable;
};

/* The instruction set at an address, on CPUs that have two. */
enum us_isa { US_ISA_UNKNOWN, US_ISA_PRIMARY, US_ISA_COMPACT /* Thumb */ };

struct us_function {
    uint64_t start;   /* of its code, without the Thumb bit */
    uint64_t size;    /* zero when the symbol does not say */
    const char *name; /* mangled */
    enum us_isa isa;
};

/* What its generator tells of one piece of generated code. Addresses are those of run time. */
struct us_generated_code {
    struct us_section eh_frame, eh_frame_hdr;
    bool is_thunk; /* it only calls a function, so as to be seen on the stack */
};

struct us_module {
    const struct us_arch *arch;
    const struct us_segment *segments;
    size_t segment_count;
    uint64_t entry; /* where the code of the ELF entry point starts, Thumb bit kept; or zero */
    struct us_section eh_frame, eh_frame_hdr, exidx, sframe;
    uint8_t extensions; /* of the instruction set, as in us_code */

    /* What is dear to load is asked for only when the tables above fall short. Any hook may be
     * null, and all are called from any thread. */
    void *owner;
    struct us_bytes (*debug_frame)(void *owner);
    /* The function symbol that holds `address`. */
    bool (*function_at)(void *owner, uint64_t address, struct us_function *function);
    /* The same symbol's name, or "NAME@plt" in a stub that leads to NAME; else null. */
    const char *(*name_at)(void *owner, uint64_t address);
    /* Code went unread for want of memory, so a stack may be other than it would have been. */
    void (*out_of_memory)(void *owner);

    /* The unwinder's own indexes, built on first use. Start them null. */
    _Atomic(struct us_fde_index *) eh_frame_index, debug_frame_index;
    _Atomic(struct us_shared_rules *) shared_rules;
};

/* Frees the indexes. */
void us_module_release(struct us_module *module);

/* The segment that holds `address`, or null. */
static inline const struct us_segment *us_module_segment(const struct us_module *module,
                                                         uint64_t address)
{
    for (size_t i = 0; i < module->segment_count; i++)
        if (address - module->segments[i].address < module->segments[i].bytes.size)
            return &module->segments[i];
    return NULL;
}

#endif
