#include "cli/heap.h"

#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#ifdef __GLIBC__

enum { HUGE_PAGE = 2 << 20, HEAP_BYTES = 30 << 20 }; /* glibc's thresholds end at 32 MiB */

void cli_prepare_heap(void)
{
    /* One heap for all threads, which keeps the block below once it is freed. */
    if (!mallopt(M_MMAP_THRESHOLD, HEAP_BYTES + HUGE_PAGE))
        return;
    mallopt(M_TRIM_THRESHOLD, 2 * HEAP_BYTES);
    mallopt(M_ARENA_MAX, 1);
    char *block = malloc(HEAP_BYTES);
    if (block)
        madvise(block + -(uintptr_t)block % HUGE_PAGE, HEAP_BYTES - HUGE_PAGE, MADV_HUGEPAGE);
    free(block);
    /* Past the block, what is large has a mapping of its own, and goes back when it is freed. */
    mallopt(M_MMAP_THRESHOLD, HUGE_PAGE);
}

#else

void cli_prepare_heap(void)
{
}

#endif
