/* `unspool selftest` without the rest of the program, then the same from a thread, and a check of
 * what unspool_regs_load writes. */
#include "arch/arch.h"
#include "cli/self_check.h"

#include <pthread.h>

static struct unspool_unwinder *unwinder;
static uintptr_t stack_top;

/* Whether the stack leads from here to `goal` and on to a root. */
static __attribute__((noinline)) bool leads_to(uintptr_t goal)
{
    struct unspool_regs regs;
    struct unspool_unwound_frame frames[64];
    enum unspool_end end;
    unspool_regs_load(&regs);
    uintptr_t low = (uintptr_t)&regs - 4096;
    struct unspool_memory stack = {low, (const void *)low, stack_top - low};
    size_t count = unspool_unwind(unwinder, &regs, &stack, frames, 64, &end);
    bool found = false;
    for (size_t i = 0; i < count; i++) {
        found |= (frames[i].ip | 1) == (goal | 1);
    }
    for (size_t i = 0; i < count && !(found && end == UNSPOOL_END_ROOT); i++)
        (void)fprintf(stderr, "%llx %s\n", (unsigned long long)frames[i].ip,
                      unspool_via_name((enum unspool_via)frames[i].via));
    return found && end == UNSPOOL_END_ROOT;
}

static void *run_thread(void *result)
{
    pthread_attr_t attributes;
    void *lowest;
    size_t size;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0 ||
        pthread_attr_getstack(&attributes, &lowest, &size) != 0)
        return NULL;
    pthread_attr_destroy(&attributes);
    stack_top = (uintptr_t)lowest + size;
    *(bool *)result = leads_to((uintptr_t)__builtin_return_address(0));
    return NULL;
}

static bool thread_reaches_its_root(void)
{
    bool result = false;
    pthread_t thread;
    return pthread_create(&thread, NULL, run_thread, &result) == 0 &&
           pthread_join(thread, NULL) == 0 && result;
}

/* Every slot of the mask is written, upper halves included, and no other. */
static bool registers_fill_their_mask(void)
{
    const uint64_t untouched = 0xa5a5a5a5a5a5a5a5;
    struct unspool_regs regs;
    for (size_t bit = 0; bit < 64; bit++)
        regs.value[bit] = untouched + bit;
    unspool_regs_load(&regs);
    for (unsigned bit = 0; bit < 64; bit++) {
        bool in_mask = regs.mask >> bit & 1;
        if (in_mask && (!us_arch_register_name(us_arch_host(), bit) ||
                        (sizeof(void *) == 4 && regs.value[bit] > UINT32_MAX)))
            return false;
        if (in_mask == (regs.value[bit] == untouched + bit))
            return false;
    }
    return true;
}

int main(void)
{
    struct self_check check;
    bool passed = self_check_run(&check);
    self_check_print(&check, stdout);
    unwinder = unspool_unwinder_create(NULL, NULL);
    const char *problem = check.problem;
    if (passed && !registers_fill_their_mask())
        problem = "unspool_regs_load does not fill its mask";
    else if (passed && (unspool_unwinder_load_self(unwinder, NULL) || !thread_reaches_its_root()))
        problem = "a thread does not reach its root";
    unspool_unwinder_destroy(unwinder);
    if (*problem)
        (void)fprintf(stderr, "%s\n", problem);
    else
        printf("passed on %s\n", us_arch_host()->name);
    return *problem != 0;
}
