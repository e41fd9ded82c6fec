#ifndef US_CLI_HEAP_H
#define US_CLI_HEAP_H

/* Asks for huge pages under the first megabytes of the heap. Reading a recording fills tables that
 * are searched at random, and with small pages a fifth of its time goes to faults and TLB misses.
 * Only a program may decide this for its allocator. Call it before starting a thread. */
void cli_prepare_heap(void);

#endif
