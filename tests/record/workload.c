/* A program whose call paths are known; tests/record/workload.py lists them.
 * Usage: workload MODE MILLISECONDS [DEPTH] */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Built with -fno-optimize-sibling-calls, so that every call leaves a frame. */
#define FUNCTION __attribute__((noinline))

enum { SPINS = 100000, FRAME_PADDING = 200 };

static volatile unsigned sink;
static long milliseconds;

FUNCTION long clock_milliseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static inline __attribute__((always_inline)) int has_time_left(void)
{
    return clock_milliseconds(CLOCK_THREAD_CPUTIME_ID) < milliseconds;
}

/* It needs no frame, so a frame-pointer chain skips its caller. */
FUNCTION void leaf(int spins)
{
    for (int i = 0; i < spins; i++)
        sink++;
}

FUNCTION void middle(int spins)
{
    leaf(spins);
}

/* It spins after a call has returned, when the link register points into itself. */
FUNCTION void after_call(int spins)
{
    leaf(spins / SPINS);
    for (int i = 0; i < spins; i++)
        sink++;
}

FUNCTION void outer(void)
{
    while (has_time_left()) {
        middle(SPINS + (int)(sink & 1));
        after_call(SPINS + (int)(sink & 1));
    }
}

FUNCTION void recurse(long depth)
{
    volatile char padding[FRAME_PADDING];
    padding[0] = 0;
    if (depth > 1)
        recurse(depth - 1);
    else
        outer();
    sink += (unsigned)padding[0];
}

FUNCTION void hold_secret(void)
{
    volatile char secret[32];
    for (size_t i = 0; i < sizeof secret; i++)
        secret[i] = (char)('A' + i % 26);
    outer();
    sink += (unsigned)secret[0];
}

/* Larger than any stack dump. */
FUNCTION void huge_frame(void)
{
    volatile char padding[100000];
    for (size_t i = 0; i < sizeof padding; i += 512)
        padding[i] = 0;
    hold_secret();
    sink += (unsigned)padding[0];
}

FUNCTION void *thread_main(void *name)
{
    pthread_setname_np(pthread_self(), name);
    outer();
    return NULL;
}

FUNCTION void forked(char **arguments)
{
    outer();
    execlp(arguments[0], arguments[0], "secret", arguments[2], NULL);
    _exit(1);
}

/* Prints a line once it has two more threads. */
FUNCTION void run_threads(void)
{
    pthread_t first;
    pthread_t second;
    pthread_create(&first, NULL, thread_main, "first");
    pthread_create(&second, NULL, thread_main, "second");
    puts("ready");
    fflush(stdout);
    pthread_join(first, NULL);
    pthread_join(second, NULL);
}

FUNCTION void nap(long length)
{
    nanosleep(&(struct timespec){length / 1000, length % 1000 * 1000000}, NULL);
}

FUNCTION void short_naps(void)
{
    for (int i = 0; i < 10; i++)
        nap(milliseconds / 10);
}

FUNCTION void long_nap(void)
{
    nap(2 * milliseconds);
}

FUNCTION void read_clock(void)
{
    while (has_time_left())
        for (int i = 0; i < 1000; i++)
            sink += (unsigned)clock_milliseconds(CLOCK_MONOTONIC);
}

/* One page fault for each "millisecond". */
FUNCTION void touch_pages(void)
{
    for (long i = 0; i < milliseconds; i++) {
        volatile char *page =
            mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        *page = 1;
        munmap((void *)page, 1);
    }
}

int main(int count, char **arguments)
{
    if (count < 3)
        return 2;
    const char *mode = arguments[1];
    milliseconds = strtol(arguments[2], NULL, 10);
    if (!strcmp(mode, "spin")) {
        outer();
    } else if (!strcmp(mode, "deep") && count > 3) {
        recurse(strtol(arguments[3], NULL, 10));
    } else if (!strcmp(mode, "huge")) {
        huge_frame();
    } else if (!strcmp(mode, "secret")) {
        milliseconds += clock_milliseconds(CLOCK_THREAD_CPUTIME_ID);
        hold_secret();
    } else if (!strcmp(mode, "threads")) {
        run_threads();
    } else if (!strcmp(mode, "family")) {
        if (!fork())
            forked(arguments);
        run_threads();
        wait(NULL);
    } else if (!strcmp(mode, "naps")) {
        outer();
        short_naps();
        long_nap();
    } else if (!strcmp(mode, "clock")) {
        read_clock();
    } else if (!strcmp(mode, "faults")) {
        touch_pages();
    } else {
        return 2;
    }
    return 0;
}
