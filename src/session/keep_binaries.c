#include "session/keep_binaries.h"

#include "base/strings.h"
#include "object/cache/ledger.h"
#include "perfdata/read/reader.h"
#include "source/format.h"
#include "source/records.h"

#include <unistd.h>

struct listing {
    const char *cache;
    int lock;
    struct us_ledger_name name;
    struct us_strings seen;
};

static bool list(struct listing *listing, const struct us_build_id *id, struct us_error *error)
{
    size_t count = listing->seen.all.count;
    if (us_strings_number(&listing->seen, (const char *)id, sizeof *id) == US_NONE)
        return us_fail_memory(error);
    return !id->size || listing->seen.all.count == count ||
           us_ledger_add(listing->lock, &listing->name, id) ||
           us_fail_errno(error, "cannot write %s", listing->cache);
}

static bool list_all(struct listing *listing, struct us_source *source, struct us_error *error)
{
    struct us_record record;
    struct us_mmap_fields mmap;
    enum us_next next;
    while ((next = source->next(source, &record, error)) == US_NEXT_ITEM)
        if ((record.type == PERF_RECORD_MMAP2 && us_parse_mmap(&record, &mmap)) &&
            !(list(listing, &mmap.build_id, error) && list(listing, &mmap.own_id, error)))
            return false;
    for (size_t i = 0; next == US_NEXT_DONE && i < source->recording->binaries.count; i++)
        if (!list(listing, &source->recording->binaries.items[i].build_id, error))
            return false;
    return next == US_NEXT_DONE;
}

bool us_keep_binaries_of(const char *path, const char *cache, struct us_error *error)
{
    struct listing listing = {.cache = cache};
    int fd = us_file_open(NULL, path);
    if (fd < 0)
        return us_fail_errno(error, "cannot read %s", path);
    us_ledger_name(&listing.name, fd, 0);
    close(fd);
    struct us_source *source = us_reader_open(&(struct us_reader_options){.path = path}, error);
    if (!source)
        return false;
    listing.lock = us_ledger_lock(cache, false);
    unlinkat(listing.lock, listing.name.list, 0); /* it has the path from before a move */
    bool listed = listing.lock >= 0 ? list_all(&listing, source, error)
                                    : us_fail_errno(error, "cannot write %s", cache);
    if (listing.lock >= 0)
        close(listing.lock);
    us_strings_free(&listing.seen);
    source->close(source);
    return listed;
}
