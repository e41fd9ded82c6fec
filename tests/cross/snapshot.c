/* Writes its registers, then its stack from SP up, from inside a libc callback. Build it with
 * PERF_SP defined as the number of that register. */
#include <stdio.h>
#include <stdlib.h>
#include <unspool/unwind.h>

#ifndef PERF_SP
#define PERF_SP 7 /* of x86 */
#endif

static char **arguments;

static __attribute__((noinline)) int innermost(void)
{
    static struct unspool_regs regs;
    unspool_regs_load(&regs);
    const char *sp = (const char *)(uintptr_t)regs.value[PERF_SP];
    return fwrite(regs.value, sizeof regs.value, 1, stdout) != 1 ||
           fwrite(sp, (size_t)((const char *)arguments - sp) + 3 * sizeof(char *), 1, stdout) != 1;
}

static int compare(const void *left, const void *right)
{
    if (innermost())
        abort();
    return *(const int *)left - *(const int *)right;
}

static __attribute__((noinline)) int sort(int count)
{
    int items[] = {count, 0};
    qsort(items, 2, sizeof *items, compare);
    return items[0];
}

int main(int count, char **values)
{
    arguments = values;
    return sort(count) != 0;
}
