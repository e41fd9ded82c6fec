#include "unwind/runtime.h"

#include "base/error.h"

static const struct {
    const char *name;
    enum us_role role;
} known[] = {
    {"_start", US_ROLE_ENTRY},
    {"_dl_start_user", US_ROLE_ENTRY},
    {"_dlstart", US_ROLE_ENTRY},
    {"__libc_start_main", US_ROLE_STARTS_MAIN},
    {"__libc_start_main_impl", US_ROLE_STARTS_MAIN},
    {"libc_start_main_stage2", US_ROLE_STARTS_MAIN},
    {"exit", US_ROLE_FINISHES},
    {"pthread_exit", US_ROLE_FINISHES},
    {"__pthread_exit", US_ROLE_FINISHES},
    {"__call_tls_dtors", US_ROLE_FINISHES},
    {"__nptl_deallocate_tsd", US_ROLE_FINISHES},
    {"setcontext", US_ROLE_SETS_CONTEXT},
    {"__setcontext", US_ROLE_SETS_CONTEXT},
    {"makecontext", US_ROLE_MAKES_FIBERS},
    {"__makecontext", US_ROLE_MAKES_FIBERS},
    {"__makecontext_ret", US_ROLE_MAKES_FIBERS},
    {"__start_context", US_ROLE_MAKES_FIBERS},
    {"__startcontext", US_ROLE_MAKES_FIBERS},
    {"make_fcontext", US_ROLE_MAKES_FIBERS},
    {"runtime.mstart", US_ROLE_STARTS_THREAD},
    {"runtime.rt0_go", US_ROLE_STARTS_THREAD},
    {"runtime.goexit", US_ROLE_ENDS_GOROUTINE},
    {"runtime.systemstack", US_ROLE_SWITCHES_STACK},
    {"runtime.morestack", US_ROLE_SWITCHES_STACK},
    {"runtime.mcall", US_ROLE_SWITCHES_STACK},
    {"runtime.asmcgocall", US_ROLE_SWITCHES_STACK},
    {"runtime.nanotime1", US_ROLE_SWITCHES_STACK},
    {"runtime.walltime", US_ROLE_SWITCHES_STACK},
    {"time.now", US_ROLE_SWITCHES_STACK},
    {"runtime.asyncPreempt", US_ROLE_PREEMPTS},
};

enum us_role us_role_at(const struct us_module *module, uint64_t address)
{
    struct us_function function;
    if (!module->function_at || !module->function_at(module->owner, address, &function) ||
        !function.name)
        return US_ROLE_NONE;
    static const char glibc_alias[] = "__GI_";
    if (strncmp(function.name, glibc_alias, strlen(glibc_alias)) == 0)
        function.name += strlen(glibc_alias);
    for (size_t i = 0; i < US_COUNT_OF(known); i++) {
        size_t length = strlen(known[i].name);
        if (strncmp(function.name, known[i].name, length) != 0)
            continue;
        const char *suffix = function.name + length;
        if (!*suffix || *suffix == '@' || strcmp(suffix, ".abi0") == 0)
            return known[i].role;
    }
    return US_ROLE_NONE;
}
