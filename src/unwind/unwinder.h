/* What a thread's unwinder remembers from one sample to the next. Private to this folder. */
#ifndef US_UNWIND_UNWINDER_H
#define US_UNWIND_UNWINDER_H

#include "unwind/cache.h"

struct us_unwinder {
    struct us_cache cache;
    struct us_site_cache *chain_sites; /* one allocation, made by chain/site.c on first use */
    const struct us_guide *guide;      /* or null */
};

#endif
