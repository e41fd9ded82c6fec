/* Through libc and back. Each first call also passes through the PLT and the lazy resolver. */
#include "program.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int compare(const void *first, const void *second)
{
    return strcmp(*(char *const *)first, *(char *const *)second);
}

static void visit(const void *node, VISIT order, int depth)
{
    sink = (long)strlen(**(char **const *)node) + (long)order + depth;
}

static APART void callbacks(void)
{
    static const char *words[] = {"spool", "bobbin", "reel", "thread"};
    enum { COUNT = sizeof words / sizeof *words };
    void *tree = NULL;
    qsort(words, COUNT, sizeof *words, compare);
    for (size_t i = 0; i < COUNT; i++)
        tsearch(&words[i], &tree, compare);
    twalk(tree, visit);
}

static APART void text(long seed)
{
    char line[96];
    snprintf(line, sizeof line, "%ld %.2f %6s %x", seed, (double)seed / 3, "yarn", 0xfeedU);
    char *rest, *copy = strdup(line);
    sink = strtol(copy, &rest, 10);
    sink = (long)strtod(rest, NULL);
    sink = strchr(copy, 'y') - strstr(copy, "rn");
    memmove(copy + 1, copy, (size_t)opaque(9));
    memset(line, 0, (size_t)opaque(70));
    sink = memcmp(line, copy, (size_t)opaque(12));
    free(copy);
}

static APART void system_calls(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    sink = access("/", F_OK) + dup(-1); /* the second fails, and sets errno */
}

static jmp_buf escape;

/* The return address lies past the end of this function. A static one could be placed just after
 * the call to it, which the stepper would then not see. */
APART _Noreturn void fail_deeply(long depth)
{
    sink = opaque(depth);
    give_up(escape, opaque(depth));
}

static APART void jump_out(long seed)
{
    if (setjmp(escape) == 0)
        fail_deeply(seed);
    sink = 0;
}

static APART void spawn(void)
{
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork): under test */
    if (child == 0)
        _exit(0);
    waitpid(child, NULL, 0);
}

void run_library(long seed)
{
    jump_out(seed);
#ifdef WITHOUT_LIBRARY_CALLS
    return;
#endif
    callbacks();
    text(seed);
    system_calls();
    spawn();
}
