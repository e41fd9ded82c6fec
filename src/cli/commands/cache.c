#include "cli/record/quantity.h"
#include "object/cache/prune.h"
#include "object/object.h"
#include "session/keep_binaries.h"

#include <inttypes.h>
#include <stdio.h>

static const struct cli_option options[] = {
    {"prune", 0, NULL, "delete all that no recording needs"},
    {"max-size", 0, "SIZE", "set the cap (default 1G), and prune down to it"},
    {"keep", 0, "FILE", "keep what this recording needs, after it was moved or copied"},
    {"buildid-dir", 0, "DIR", "the cache (default $PERF_BUILDID_DIR, else ~/.debug)"},
    {0},
};

static double megabytes(uint64_t bytes)
{
    return (double)bytes / 1e6;
}

static int manage(const struct cli_call *call, const char *cache)
{
    uint64_t cap = us_cache_cap(cache);
    if (!cli_flag_size(call, "max-size", &cap))
        return CLI_USAGE;
    struct us_error error;
    for (size_t i = 0; i < call->flag_count; i++)
        if (!strcmp(call->flags[i].name, "keep") &&
            !us_keep_binaries_of(call->flags[i].value, cache, &error))
            return cli_fail(&error);
    bool sets_cap = cli_flag(call, "max-size");
    uint64_t most = cli_flag(call, "prune") ? 0 : sets_cap ? cap : UINT64_MAX;
    struct us_pruning result;
    if ((sets_cap && !us_set_cache_cap(cache, cap, &error)) ||
        !us_prune_cache(cache, most, &result, &error))
        return cli_fail(&error);
    if (most != UINT64_MAX)
        printf("deleted  %9.1f MB  in %" PRIu64 " entries\n", megabytes(result.freed_bytes),
               result.freed_entries);
    printf("saved    %9.1f MB  in %" PRIu64 " entries\n", megabytes(result.bytes), result.entries);
    printf("needed   %9.1f MB  by recordings that still exist\n", megabytes(result.needed_bytes));
    printf("cap      %9.1f MB\n", megabytes(cap));
    return CLI_DONE;
}

static int run(const struct cli_call *call)
{
    struct us_error error;
    struct us_store *store = us_store_create(
        &(struct us_store_options){.buildid_dir = cli_flag(call, "buildid-dir")}, &error);
    if (!store)
        return cli_fail(&error);
    const char *cache = us_store_options(store)->buildid_dir;
    int status =
        cache ? manage(call, cache) : cli_usage_error(call, "HOME is not set: give --buildid-dir");
    us_store_destroy(store);
    return status;
}

const struct cli_command cli_cache_command = {
    .name = "cache",
    .summary = "Show or prune the copies of binaries that recording has saved",
    .example = "  unspool cache --prune\n"
               "  unspool cache --max-size 200M\n",
    .options = options,
    .run = run,
};
