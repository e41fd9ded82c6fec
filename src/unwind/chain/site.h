/* What the code at an address means for a chain that the kernel recorded through it. */
#ifndef US_UNWIND_CHAIN_SITE_H
#define US_UNWIND_CHAIN_SITE_H

#include "unwind/frame.h"

/* Whether the kernel's walk finds the function's return address. */
enum us_linkage {
    US_LINKAGE_UNKNOWN,  /* no rule describes the address */
    US_LINKAGE_LINKED,   /* it does */
    US_LINKAGE_SKIPPED,  /* the function has no record or frame, so the walk passes over it */
    US_LINKAGE_UNFILLED, /* it has one, but has not put the return address there */
};

struct us_chain_site {
    uint8_t linkage; /* enum us_linkage */
    bool lr_is_live; /* the link register surely holds the return address; exact PCs only */
    bool trampoline; /* a signal trampoline */
    bool after_call; /* return addresses only */
    bool root;
    bool unchained; /* SP has moved, and the back chain that belongs there is yet to be stored */
    bool planted;   /* a root to which a fiber returns, after no call */
};

/* Cached in the unwinder. All false and unknown outside any binary. */
struct us_chain_site us_chain_site(struct us_unwinder *unwinder, const struct us_frame *frame,
                                   enum us_isa isa);

#endif
