/* Stacks that a dump of the kernel's cuts short. Each mode spins at the bottom of a known path.
 * Usage: depths MODE MILLISECONDS [thread] */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>

#ifdef __clang__
#define FUNCTION __attribute__((noinline))
#else
#define FUNCTION __attribute__((noinline, noclone))
#endif

enum { SPINS = 200000 };

static volatile unsigned sink;
static long milliseconds;
static const char *mode;

static int has_time_left(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000 < milliseconds;
}

#define SPINNER(name, step)                                                                        \
    FUNCTION void name(void)                                                                       \
    {                                                                                              \
        for (int i = 0; i < SPINS; i++)                                                            \
            sink += (step);                                                                        \
    }

#define RECURSION(name, bytes, bottom)                                                             \
    FUNCTION void name(int depth)                                                                  \
    {                                                                                              \
        volatile char padding[bytes];                                                              \
        padding[0] = 0;                                                                            \
        if (depth > 1)                                                                             \
            name(depth - 1);                                                                       \
        else                                                                                       \
            bottom();                                                                              \
        sink += (unsigned)padding[0];                                                              \
    }

SPINNER(spin_left, 1)
SPINNER(spin_right, 2)
SPINNER(spin, 3)

/* These two take turns on the same pages, so that a page which is wrongly reused shows. */
RECURSION(left, 4000, spin_left)
RECURSION(right, 4000, spin_right)
/* Most of their pages are never touched. */
RECURSION(holes, 40000, spin)
RECURSION(abyss, 60000, spin)
RECURSION(shallow, 100, spin)

#ifdef __x86_64__
/* Its return address is found through a word below the stack pointer. */
void spin_in_red_zone(void);
__asm__(".text\n.globl spin_in_red_zone\n.type spin_in_red_zone, @function\n"
        "spin_in_red_zone:\n.cfi_startproc\n"
        "mov %rsp, %rax\n.cfi_def_cfa_register %rax\n"
        "and $-256, %rsp\nsub $256, %rsp\nmov %rax, -8(%rsp)\n"
        ".cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 8\n" /* CFA = *(rsp - 8) + 8 */
        "mov $1000000, %eax\n1: dec %eax\njnz 1b\n"
        "mov -8(%rsp), %rsp\n.cfi_def_cfa %rsp, 8\nret\n"
        ".cfi_endproc\n.size spin_in_red_zone, . - spin_in_red_zone\n");
#endif

FUNCTION void in_coroutine(void)
{
    shallow(20);
}

FUNCTION void run_coroutine(void)
{
    static char stack[1 << 16];
    ucontext_t home;
    ucontext_t away;
    getcontext(&away);
    away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    away.uc_link = &home;
    makecontext(&away, in_coroutine, 0);
    swapcontext(&home, &away);
}

FUNCTION void *work(void *unused)
{
    while (has_time_left()) {
        if (!strcmp(mode, "wide")) {
            left(200);
            right(200);
        } else if (!strcmp(mode, "holes")) {
            holes(20);
        } else if (!strcmp(mode, "abyss")) {
            abyss(100);
        } else if (!strcmp(mode, "coroutine")) {
            run_coroutine();
#ifdef __x86_64__
        } else if (!strcmp(mode, "red-zone")) {
            spin_in_red_zone();
#endif
        } else {
            exit(2);
        }
    }
    return unused;
}

int main(int count, char **arguments)
{
    if (count < 3)
        return 2;
    mode = arguments[1];
    milliseconds = strtol(arguments[2], NULL, 10);
    pthread_t thread;
    if (count == 3)
        work(NULL);
    else if (pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, NULL))
        return 1;
    return 0;
}
