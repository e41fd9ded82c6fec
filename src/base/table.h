/* Zeroed arrays that are read at random before they are written, as hash tables are. */
#ifndef US_BASE_TABLE_H
#define US_BASE_TABLE_H

#include <stddef.h>

/* calloc(), with the pages asked for at once. Left to itself, each page would fault twice: to read
 * the shared page of zeros, then to replace it, which interrupts every other thread. */
void *us_table_alloc(size_t count, size_t size);
/* The same for malloc(), where all is about to be written. */
void *us_table_reserve(size_t size);

#endif
