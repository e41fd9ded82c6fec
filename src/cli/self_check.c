/* Each function of the chain notes its own name and return address, so the truth comes from the
 * machine and holds in a stripped program too. */
#include "cli/self_check.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* The compiler must keep each of these a function with a frame. */
#define FRAME static __attribute__((noinline))
#define NOTE(trial, level) note(trial, level, __func__, __builtin_return_address(0))

/* Innermost first. Frames of libc lie between the callback and the sorter. */
enum { SNAPSHOT, CALLBACK, SORTER, VARIABLE, LARGE, LEVELS };

struct trial {
    const char *names[LEVELS];
    uint64_t returns[LEVELS];
    const unsigned char *stack_top;
    struct unspool_regs regs;
    struct unspool_memory copy;
};

static __attribute__((format(printf, 2, 3))) bool fail(struct self_check *check, const char *format,
                                                       ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(check->problem, sizeof check->problem, format, arguments);
    va_end(arguments);
    return false;
}

static void note(struct trial *trial, int level, const char *name, void *return_address)
{
    trial->names[level] = name;
    trial->returns[level] = (uintptr_t)return_address;
}

/* This function's own variables lie below its caller's SP, so the copy starts low enough. It reads
 * the gaps between variables, as a sanitizer would forbid memcpy to. */
FRAME __attribute__((no_sanitize("address", "thread"))) void copy_stack(struct trial *trial)
{
    volatile unsigned char lowest = 0;
    uintptr_t start = (uintptr_t)&lowest;
    size_t length = (uintptr_t)trial->stack_top - start;
    unsigned char *bytes = malloc(length);
    for (size_t i = 0; bytes && i < length; i++)
        bytes[i] = *(const volatile unsigned char *)(start + i);
    trial->copy = (struct unspool_memory){start, bytes, length};
}

FRAME void take_snapshot(struct trial *trial)
{
    unspool_regs_load(&trial->regs);
    copy_stack(trial);
    NOTE(trial, SNAPSHOT);
}

FRAME int libc_callback(const void *left, const void *right)
{
    struct trial *trial = *(struct trial *const *)left;
    (void)right;
    if (!trial->names[SNAPSHOT]) {
        take_snapshot(trial);
        NOTE(trial, CALLBACK);
    }
    return 0;
}

FRAME void call_qsort(struct trial *trial)
{
    struct trial *items[] = {trial, trial, trial, trial};
    qsort(items, sizeof items / sizeof *items, sizeof *items, libc_callback);
    NOTE(trial, SORTER);
}

/* Its frame can be found only through the frame pointer, which libc is free to save and reuse. */
FRAME void variable_frame(struct trial *trial)
{
    volatile size_t size = 100;
    volatile char room[size];
    room[0] = 0;
    call_qsort(trial);
    room[1] = room[0];
    NOTE(trial, VARIABLE);
}

/* Too large for the immediate operand of most CPUs. */
FRAME void large_frame(struct trial *trial)
{
    volatile char room[40000];
    room[0] = 0;
    variable_frame(trial);
    room[1] = room[0];
    NOTE(trial, LARGE);
}

static const unsigned char *find_stack_top(void)
{
    pthread_attr_t attributes;
    void *lowest = NULL;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return NULL;
    int failed = pthread_attr_getstack(&attributes, &lowest, &size);
    (void)pthread_attr_destroy(&attributes);
    return failed ? NULL : (const unsigned char *)lowest + size;
}

/* Whether the frame above `index` is where the function of `level` returns to. Frames have no Thumb
 * bit. */
static bool is_level(const struct self_check *check, const struct trial *trial, size_t index,
                     int level)
{
    return index + 1 < check->count &&
           (check->frames[index + 1].ip | 1) == (trial->returns[level] | 1);
}

/* From the leaf, each function must be the very next frame, but for libc's own. */
static bool check_callee_first(struct self_check *check, const struct trial *trial)
{
    size_t index = 0;
    for (int level = 0; level < LEVELS; level++, index++) {
        while (level == SORTER && index < check->count && !is_level(check, trial, index, level))
            index++;
        if (!is_level(check, trial, index, level))
            return fail(check, "going from the leaf, %s is missing", trial->names[level]);
        check->names[index] = trial->names[level];
    }
    return true;
}

/* From the root, each must turn up once, and in the frame that was named from the leaf. */
static bool check_caller_first(struct self_check *check, const struct trial *trial)
{
    int level = LEVELS - 1;
    for (size_t index = check->count; index-- > 0 && level >= 0;) {
        if (!is_level(check, trial, index, level))
            continue;
        if (check->names[index] != trial->names[level])
            return fail(check, "going from the root, %s comes twice", trial->names[level]);
        level--;
    }
    return level < 0 || fail(check, "going from the root, %s is missing", trial->names[level]);
}

static bool unwind_copy(struct self_check *check, const struct trial *trial)
{
    struct unspool_error error;
    struct unspool_unwinder *unwinder = unspool_unwinder_create(NULL, &error);
    bool loaded = unwinder && unspool_unwinder_load_self(unwinder, &error) == UNSPOOL_OK;
    if (loaded)
        check->count = unspool_unwind(unwinder, &trial->regs, &trial->copy, check->frames,
                                      SELF_CHECK_FRAMES, &check->end);
    unspool_unwinder_destroy(unwinder);
    return loaded || fail(check, "%s", error.message);
}

bool self_check_run(struct self_check *check)
{
    *check = (struct self_check){.end = UNSPOOL_END_NO_STACK};
    struct trial trial = {.stack_top = find_stack_top()};
    if (!trial.stack_top)
        return fail(check, "cannot find the stack; is /proc mounted?");
    large_frame(&trial);
    if (!trial.copy.bytes)
        return fail(check, "out of memory");
    bool unwound = unwind_copy(check, &trial);
    free((void *)trial.copy.bytes);
    return unwound && check_callee_first(check, &trial) && check_caller_first(check, &trial) &&
           (check->end == UNSPOOL_END_ROOT || fail(check, "the stack does not reach its root"));
}

void self_check_print(const struct self_check *check, FILE *to)
{
    for (size_t i = 0; i < check->count; i++)
        (void)fprintf(to, "%2zu %16" PRIx64 " %-6s %s\n", i, check->frames[i].ip,
                      unspool_via_name((enum unspool_via)check->frames[i].via),
                      check->names[i] ? check->names[i] : "-");
    (void)fprintf(to, "end: %s\n", unspool_end_name(check->end));
}
