/* Finds the stubs through which a binary calls others, so that they can be named. */
#ifndef US_ARCH_SYMBOLS_H
#define US_ARCH_SYMBOLS_H

#include "arch/arch.h"

/* Stubs are found by reading their code, so no linker's layout is assumed. */
struct us_stub_scan {
    const struct us_arch *arch;
    struct us_bytes code; /* .plt, .plt.sec, .plt.got or .iplt; .text where `stubs_in_text` */
    uint64_t address;     /* of `code` */
    uint64_t got;         /* of .got where `stubs_in_text`, else DT_PLTGOT; or zero */
    size_t offset;        /* start it at zero */
};

struct us_stub {
    uint64_t start, end; /* `end` is just past the jump; a lazy-binding tail may follow */
    uint64_t slot;       /* the word that it jumps through: the r_offset of its relocation */
};

/* The next run of instructions that does nothing but jump through a fixed word. The PLT's header
 * is one too, and no relocation names its slot. */
bool us_next_stub(struct us_stub_scan *scan, struct us_stub *stub);

/* The length of the stub that starts `code`, up to the end of its jump; zero if there is none. */
size_t us_stub_length(const struct us_arch *arch, struct us_bytes code);

#endif
