#include "runtime/known_files.h"

enum { MOST_FILES = 8192, MOST_RUNTIMES = 64 };

void us_known_files_clear(struct us_known_files *known)
{
    for (size_t i = 0; i < known->runtimes.count; i++)
        free(known->runtimes.items[i].layout);
    us_vec_free(&known->runtimes);
    us_map_free(&known->numbers);
}

static bool keep_runtime(struct us_known_files *known, struct us_detected found, uint64_t start)
{
    if (us_detected_copy(&found, -start) && us_vec_push(&known->runtimes, found))
        return true;
    free(found.layout);
    return false;
}

enum us_detection us_known_files_detect(struct us_known_files *known,
                                        const struct us_mapped_file *mapped,
                                        struct us_detected *found)
{
    uint64_t name = us_hash_bytes(mapped->path, strlen(mapped->path)) + mapped->file_offset;
    uint64_t contents =
        us_hash_bytes(mapped->build_id.bytes, mapped->build_id.size) + mapped->inode;
    uint32_t number = us_map_get(&known->numbers, name, contents);
    if (number != US_NONE) {
        *found = number ? known->runtimes.items[number - 1] : (struct us_detected){0};
        return !number || us_detected_copy(found, mapped->start) ? US_DETECTION_DONE
                                                                 : US_DETECTION_NO_MEMORY;
    }
    enum us_detection detection = us_detect_runtime(mapped, found);
    /* An inode may pass to the next release. */
    if (detection != US_DETECTION_DONE || (found->runtime && !mapped->build_id.size))
        return detection;
    if (known->numbers.count == MOST_FILES || known->runtimes.count == MOST_RUNTIMES)
        us_known_files_clear(known);
    /* Without memory to remember it, the file is only examined again. */
    uint32_t *place = us_map_at(&known->numbers, name, contents);
    if (place && (!found->runtime || keep_runtime(known, *found, mapped->start)))
        *place = found->runtime ? (uint32_t)known->runtimes.count : 0;
    return detection;
}
