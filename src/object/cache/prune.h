/* Keeps our part of the build-id cache within its cap. It never deletes what perf made or has used,
 * or what the ledger says that a recording needs. */
#ifndef US_OBJECT_CACHE_PRUNE_H
#define US_OBJECT_CACHE_PRUNE_H

#include "base/error.h"

#include <stdint.h>

/* Files that have a hard link elsewhere take no room, and count as empty. */
struct us_pruning {
    uint64_t entries, bytes; /* that stay */
    uint64_t needed_bytes;   /* of those */
    uint64_t freed_entries, freed_bytes;
};

/* Deletes what was used longest ago until at most `most_bytes` stay; with zero, all that may go. */
bool us_prune_cache(const char *cache, uint64_t most_bytes, struct us_pruning *result,
                    struct us_error *error);

uint64_t us_cache_cap(const char *cache);
bool us_set_cache_cap(const char *cache, uint64_t bytes, struct us_error *error);

#endif
