#include "base/table.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { WORTH_A_SYSTEM_CALL = 32 << 10 };

void *us_table_alloc(size_t count, size_t size)
{
    char *table = calloc(count, size);
#ifdef MADV_POPULATE_WRITE
    if (table && count * size >= WORTH_A_SYSTEM_CALL) {
        size_t page = (size_t)sysconf(_SC_PAGESIZE), before = (uintptr_t)table % page;
        /* Only advice: kernels before 5.14 refuse it. */
        madvise(table - before, before + count * size, MADV_POPULATE_WRITE);
    }
#endif
    return table;
}
