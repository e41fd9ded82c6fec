/* The program that is stepped. It computes nothing of use: each function is there for the shape
 * that compilers give it. */
#ifndef US_TESTS_PROGRAM_H
#define US_TESTS_PROGRAM_H

#include <setjmp.h>
#include <stddef.h>

#define APART __attribute__((noinline))

/* In main.c, where the other files' optimiser cannot see them. */
extern volatile long sink;
long opaque(long value);
void fill(void *bytes, size_t size);

/* Linked before its caller: the stepper would not see a call to the very next instruction. */
_Noreturn void fail_deeply(long depth);
_Noreturn void give_up(jmp_buf escape, long reason);

void run_frames(long seed);
void run_branches(long seed);
void run_library(long seed);

#endif
