/* Runs branches.c in a fiber from makecontext. */
#include "../program/marks.h"
#include "../program/program.h"

#include <ucontext.h>
#include <unistd.h>

volatile long sink;

long opaque(long value)
{
    return value + (sink & 0);
}

void fill(void *bytes, size_t size)
{
    ((volatile char *)bytes)[size - 1] = 2;
}

static void in_fiber(void)
{
    close(MARK_START);
    run_branches(1);
    close(MARK_STOP);
    sink = 0;
}

int main(void)
{
    static ucontext_t home, away;
    char stack[8192];
    getcontext(&away);
    away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    away.uc_link = &home;
    makecontext(&away, in_fiber, 0);
    return swapcontext(&home, &away);
}
