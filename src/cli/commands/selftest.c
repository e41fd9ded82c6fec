#include "cli/cli.h"
#include "cli/self_check.h"
#include "object/object.h"

#include <link.h>

/* The program itself comes first. */
static int take_first_bias(struct dl_phdr_info *info, size_t size, void *bias)
{
    (void)size;
    *(uint64_t *)bias = info->dlpi_addr;
    return 1;
}

/* Holds the names against the program's own symbols, unless it was stripped of them. A symbol may
 * have a suffix from the compiler. */
static bool check_names(const struct self_check *check, struct us_store *store,
                        struct us_error *error)
{
    struct us_object *program = us_store_object(
        store, &(struct us_object_key){.kind = US_OBJECT_FILE, .path = "/proc/self/exe"});
    if (!program)
        return us_fail_memory(error);
    uint64_t bias = 0;
    dl_iterate_phdr(take_first_bias, &bias);
    for (size_t i = 0; i < check->count; i++) {
        const char *name = check->names[i];
        struct us_code_address at = {.address = check->frames[i].ip - check->frames[i].back - bias};
        struct us_symbol symbol;
        if (name && us_object_symbol(program, at, &symbol) && !strstr(symbol.name, name))
            return us_fail(error, US_ERROR_FORMAT,
                           "self-test failed: frame %zu is named %s, not %s", i, symbol.name, name);
    }
    return true;
}

static int run(const struct cli_call *call)
{
    (void)call;
    struct self_check check;
    bool passed = self_check_run(&check);
    self_check_print(&check, stdout);
    if (!passed) {
        cli_note("self-test failed: %s", check.problem);
        return CLI_FAILED;
    }

    struct us_error error;
    struct us_store *store = us_store_create(&(struct us_store_options){0}, &error);
    if (!store)
        return cli_fail(&error);
    passed = check_names(&check, store, &error);
    us_store_destroy(store);
    if (passed && (printf("passed on %s\n", us_arch_host()->name) < 0 || fflush(stdout) != 0))
        passed = us_fail_errno(&error, "standard output");
    return passed ? CLI_DONE : cli_fail(&error);
}

static const struct cli_option options[] = {{0}};

const struct cli_command cli_selftest_command = {
    .name = "selftest",
    .summary = "Unwind this program's own stack and check every frame",
    .example = "  unspool selftest\n",
    .options = options,
    .run = run,
};
