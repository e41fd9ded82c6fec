/* Prints its own backtrace.
 * cc -rdynamic backtrace.c $(pkg-config --cflags --libs unspool-unwind) */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <unspool/unwind.h>

__attribute__((noinline)) void print_backtrace(struct unspool_unwinder *unwinder)
{
    pthread_attr_t thread;
    void *lowest;
    size_t size;
    if (pthread_getattr_np(pthread_self(), &thread) != 0)
        return;
    pthread_attr_getstack(&thread, &lowest, &size);
    pthread_attr_destroy(&thread);
    struct unspool_memory stack = {(uintptr_t)lowest, lowest, size};

    struct unspool_regs regs;
    struct unspool_unwound_frame frames[64];
    enum unspool_end end;
    unspool_regs_load(&regs);
    size_t count = unspool_unwind(unwinder, &regs, &stack, frames, 64, &end);

    for (size_t i = 0; i < count; i++) {
        Dl_info info = {0};
        dladdr((void *)(uintptr_t)(frames[i].ip - frames[i].back), &info);
        printf("%#" PRIx64 " %s (%s)\n", frames[i].ip, info.dli_sname ? info.dli_sname : "?",
               unspool_via_name((enum unspool_via)frames[i].via));
    }
    printf("end: %s\n", unspool_end_name(end));
}

int main(void)
{
    struct unspool_error error;
    struct unspool_unwinder *unwinder = unspool_unwinder_create(NULL, &error);
    int failed = !unwinder || unspool_unwinder_load_self(unwinder, &error) != UNSPOOL_OK;
    if (failed)
        (void)fprintf(stderr, "%s\n", error.message);
    else
        print_backtrace(unwinder);
    unspool_unwinder_destroy(unwinder);
    return failed;
}
