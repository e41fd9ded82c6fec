/* Times a warm unwind of this program's own 40-frame stack through the public API, beside
 * libunwind's two ways. The three must agree on the frames. Prints one line for each. */
#define UNW_LOCAL_ONLY
#include <libunwind.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unspool/unwind.h>

enum { DEPTH = 40, CAPACITY = 64, ROUNDS = 25 };

struct bench {
    struct unspool_unwinder *unwinder;
    struct unspool_memory stack;
    struct unspool_unwound_frame frames[CAPACITY];
    void *addresses[CAPACITY];
};

struct method {
    const char *name;
    size_t (*unwind)(struct bench *);
    unsigned repeats;
    double best; /* nanoseconds for one unwind */
    size_t count;
    uint64_t ips[CAPACITY];
};

static size_t with_unspool(struct bench *bench)
{
    struct unspool_regs regs;
    unspool_regs_load(&regs);
    return unspool_unwind(bench->unwinder, &regs, &bench->stack, bench->frames, CAPACITY, NULL);
}

static size_t with_step(struct bench *bench)
{
    unw_context_t context;
    unw_cursor_t cursor;
    size_t count = 0;
    if (unw_getcontext(&context) != 0 || unw_init_local(&cursor, &context) != 0)
        return 0;
    do {
        unw_word_t ip = 0;
        unw_get_reg(&cursor, UNW_REG_IP, &ip);
        bench->addresses[count++] = (void *)ip;
    } while (count < CAPACITY && unw_step(&cursor) > 0);
    return count;
}

static size_t with_backtrace(struct bench *bench)
{
    return (size_t)unw_backtrace(bench->addresses, CAPACITY);
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static __attribute__((noinline)) void time_round(struct bench *bench, struct method *method)
{
    double start = now();
    for (unsigned i = 0; i < method->repeats; i++)
        method->count = method->unwind(bench);
    double each = (now() - start) / method->repeats;
    if (method->best == 0 || each < method->best)
        method->best = each;
    for (size_t i = 0; i < method->count; i++)
        method->ips[i] =
            method->unwind == with_unspool ? bench->frames[i].ip : (uintptr_t)bench->addresses[i];
}

/* The methods take turns, and each keeps its best round, so that noise falls on all alike. */
static __attribute__((noinline)) int compare(struct bench *bench)
{
    struct method methods[] = {{.name = "unspool_unwind", with_unspool, 10000},
                               {.name = "unw_step", with_step, 500},
                               {.name = "unw_backtrace", with_backtrace, 10000}};
    const size_t method_count = sizeof methods / sizeof *methods;
    for (size_t i = 0; i < ROUNDS * method_count; i++)
        time_round(bench, &methods[i % method_count]);

    const struct method *ours = &methods[0];
    for (const struct method *method = methods; method < methods + method_count; method++) {
        /* The innermost frames are each method's own. */
        const size_t shared = DEPTH - 2;
        if (ours->count != DEPTH || method->count < shared ||
            memcmp(method->ips + method->count - shared, ours->ips + DEPTH - shared,
                   shared * sizeof *ours->ips) != 0) {
            (void)fprintf(stderr, "%s found %zu frames, or other ones\n", method->name,
                          method->count);
            return 1;
        }
        printf("%-15s %8.0f ns  %6.2fx\n", method->name, method->best, method->best / ours->best);
    }
    return 0;
}

/* Distinct functions with frames of distinct sizes, as in a real stack. */
#define LEVEL(name, callee)                                                                        \
    static __attribute__((noinline)) int name(struct bench *bench)                                 \
    {                                                                                              \
        volatile int room[1 + __COUNTER__];                                                        \
        room[0] = callee(bench);                                                                   \
        return room[0];                                                                            \
    }
#define THREE_LEVELS(name, callee)                                                                 \
    LEVEL(name##_c, callee) LEVEL(name##_b, name##_c) LEVEL(name, name##_b)
#define ELEVEN_LEVELS(name, callee)                                                                \
    THREE_LEVELS(name##_v, callee)                                                                 \
    THREE_LEVELS(name##_w, name##_v)                                                               \
    THREE_LEVELS(name##_x, name##_w) LEVEL(name##_y, name##_x) LEVEL(name, name##_y)

/* With three frames inside these and four outside, that makes DEPTH. */
ELEVEN_LEVELS(inner, compare)
ELEVEN_LEVELS(middle, inner)
ELEVEN_LEVELS(outer, middle)

int main(void)
{
    pthread_attr_t thread;
    void *lowest;
    size_t size;
    if (pthread_getattr_np(pthread_self(), &thread) != 0 ||
        pthread_attr_getstack(&thread, &lowest, &size) != 0)
        return 1;
    pthread_attr_destroy(&thread);
    unw_set_caching_policy(unw_local_addr_space, UNW_CACHE_PER_THREAD);

    struct bench bench = {.unwinder = unspool_unwinder_create(NULL, NULL),
                          .stack = {(uintptr_t)lowest, lowest, size}};
    int status = !bench.unwinder ||
                 unspool_unwinder_load_self(bench.unwinder, NULL) != UNSPOOL_OK || outer(&bench);
    unspool_unwinder_destroy(bench.unwinder);
    return status;
}
