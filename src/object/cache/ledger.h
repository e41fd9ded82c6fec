/* Which recordings need what of the build-id cache. Each has a list of ids in CACHE/unspool, which
 * counts for as long as the recording is in its folder, under whatever name. */
#ifndef US_OBJECT_CACHE_LEDGER_H
#define US_OBJECT_CACHE_LEDGER_H

#include "base/build_id.h"
#include "sys/file.h"

#define US_LEDGER_FOLDER "unspool"

/* Locks the cache, shared or `alone`, until the descriptor is closed. -1 on failure. */
int us_ledger_lock(const char *cache, bool alone);

struct us_ledger_name {
    char list[64];            /* in the ledger's folder */
    char recording[PATH_MAX]; /* empty for a stream */
};

/* For the recording that is open as `fd`. Where that is no file with a name, the list counts for
 * `lifetime` nanoseconds; zero is a month, since nothing tells where a stream went. */
void us_ledger_name(struct us_ledger_name *name, int fd, uint64_t lifetime);
/* `lock` is what us_ledger_lock() gave. */
bool us_ledger_add(int lock, const struct us_ledger_name *name, const struct us_build_id *id);
/* Hands over each id that is still needed, in hex, and deletes the other lists. False when a list
 * cannot be read or `take` fails. */
bool us_ledger_read(int lock, bool (*take)(void *context, const char *id, size_t length),
                    void *context);

#endif
