/* Writes perf's build-id cache: CACHE/PATH/ID/LEAF, with a link to that folder under .build-id. */
#ifndef US_OBJECT_CACHE_SAVE_H
#define US_OBJECT_CACHE_SAVE_H

#include "object/cache/ledger.h"
#include "object/find/finder.h"

/* The empty file in each folder that we made. Its time is that of the folder's last use. */
#define US_OWN_MARK "unspool"

/* One thread uses it at a time. */
struct us_saving {
    const char *cache;
    struct us_ledger_name ledger;
    uint64_t copies, copied_bytes; /* of binaries; links and clones take no room */
    bool has_written;
};

/* `debug` may be null. */
bool us_save_binary(struct us_saving *saving, const struct us_object_key *key,
                    struct us_build_id id, const struct us_elf *binary, const struct us_elf *debug,
                    struct us_error *error);
/* For what changes under one id, and so replaces an earlier copy. */
bool us_save_text(struct us_saving *saving, const char *path, struct us_build_id id,
                  const char *leaf, struct us_bytes text, struct us_error *error);
/* Instead of saving the same text again: true if it is still there, and will now stay. */
bool us_save_again(struct us_saving *saving, struct us_build_id id, const char *leaf);

#endif
