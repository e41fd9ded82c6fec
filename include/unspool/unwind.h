/* libunspool-unwind: registers, memory and modules in, frames out. It needs libc alone, does no
 * I/O, and unwinds any supported CPU on any host. Link with `pkg-config --libs unspool-unwind`.
 *
 * Threads: use an unwinder from one thread at a time. Unwinders share nothing, so make one for each
 * thread. Every function but unspool_regs_load may allocate, and so is not for signal handlers:
 * there, load the registers and copy the stack, and unwind the copy later.
 *
 * A struct that starts with `size` can grow: zero it, and set `size` to its sizeof. */
#ifndef UNSPOOL_UNWIND_H
#define UNSPOOL_UNWIND_H

#include <unspool/common.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Registers by the numbers of the CPU's <asm/perf_regs.h>: value[n] counts if bit n of `mask` is
 * set. A sample's registers have the same order, without the gaps. */
struct unspool_regs {
    uint64_t mask;
    uint64_t value[64];
};

/* Takes the caller's general registers as they will be when this call returns. So the PC is the
 * return address: somewhere inside the caller, not its start.
 *
 * Never make this the last thing that a function does. The compiler would turn it into a jump, and
 * the registers would describe the caller's caller. They also describe a stack that lasts only
 * until the caller returns: unwind it, or copy it, before then.
 *
 * On a host that the library cannot unwind, `mask` becomes zero. */
UNSPOOL_API void unspool_regs_load(struct unspool_regs *regs);

/* The modules of one process, and a cache of the rules found in them. */
struct unspool_unwinder;

struct unspool_unwinder_options {
    size_t size;
    /* x86_64, i386, aarch64, arm, ppc64le, ppc64, ppc, riscv64, s390x, loongarch64, mips64el,
     * mips64, mipsel or mips. Null: the host's. */
    const char *arch;
};

/* `options` may be null. Returns null on failure. */
UNSPOOL_API struct unspool_unwinder *
unspool_unwinder_create(const struct unspool_unwinder_options *options,
                        struct unspool_error *error);
/* Accepts null. */
UNSPOOL_API void unspool_unwinder_destroy(struct unspool_unwinder *unwinder);

/* Replaces the unwinder's modules with those that the calling process has loaded. Their memory is
 * read in place: call this again after dlclose, before the next unwind, and after dlopen. */
UNSPOOL_API enum unspool_status unspool_unwinder_load_self(struct unspool_unwinder *unwinder,
                                                           struct unspool_error *error);

struct unspool_module {
    size_t size;
    /* A whole ELF file, which need not be trusted. The bytes are borrowed, and must not change,
     * until the unwinder is cleared or destroyed. */
    const void *image;
    size_t image_size;
    uint64_t bias; /* run-time address minus link-time address; zero unless position-independent */
};

/* Adds a module of any process. Its code must not overlap that of another. */
UNSPOOL_API enum unspool_status unspool_unwinder_add(struct unspool_unwinder *unwinder,
                                                     const struct unspool_module *module,
                                                     struct unspool_error *error);
/* Forgets every module. */
UNSPOOL_API void unspool_unwinder_clear(struct unspool_unwinder *unwinder);

/* The `length` bytes that the thread had at `address`: its whole stack in place, or a copy of the
 * part from SP up. No other memory is read but the modules'. */
struct unspool_memory {
    uint64_t address;
    const void *bytes;
    size_t length;
};

struct unspool_unwound_frame {
    uint64_t ip;   /* a PC or a return address, without Thumb or pointer-authentication bits */
    uint32_t via;  /* enum unspool_via */
    uint32_t back; /* look symbols and lines up at ip - back, which lies within a caller's call */
};

/* Stores up to `capacity` frames, innermost first, and returns their number; at most 4096. The
 * first is the PC of `regs`. `end`, unless null, says why the last is the last. */
UNSPOOL_API size_t unspool_unwind(struct unspool_unwinder *unwinder,
                                  const struct unspool_regs *regs,
                                  const struct unspool_memory *stack,
                                  struct unspool_unwound_frame *frames, size_t capacity,
                                  enum unspool_end *end);

#ifdef __cplusplus
}
#endif

#endif
