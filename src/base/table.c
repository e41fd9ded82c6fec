#include "base/table.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { WORTH_A_SYSTEM_CALL = 32 << 10 };

static void *populate(char *table, size_t size)
{
#ifdef MADV_POPULATE_WRITE
    if (table && size >= WORTH_A_SYSTEM_CALL) {
        size_t page = (size_t)sysconf(_SC_PAGESIZE), before = (uintptr_t)table % page;
        /* Only advice: kernels before 5.14 refuse it. */
        madvise(table - before, before + size, MADV_POPULATE_WRITE);
    }
#else
    (void)size;
#endif
    return table;
}

void *us_table_alloc(size_t count, size_t size)
{
    return populate(calloc(count, size), count * size);
}

void *us_table_reserve(size_t size)
{
    return populate(malloc(size), size);
}
