/* Makes a live recording outlast its binaries: their build ids go into the file, and copies into
 * the build-id cache, on a thread of their own. */
#ifndef US_SESSION_BUILD_ID_SAVER_H
#define US_SESSION_BUILD_ID_SAVER_H

#include "perfdata/write/writer.h"
#include "pipeline/pipeline.h"

struct us_build_id_saver;

struct us_copying {
    uint64_t lifetime;     /* of a recording that is not written to a file; see us_ledger_name() */
    uint64_t files, bytes; /* that took up new room in the cache, for the savers that are gone */
    uint64_t savers;
};

/* The pipeline and the writer must outlive it. `fd` is the writer's. With a null `copying`, only
 * build ids are kept. */
struct us_build_id_saver *us_build_id_saver_create(struct us_pipeline *pipeline,
                                                   struct us_writer *writer, int fd,
                                                   struct us_copying *copying,
                                                   struct us_error *error);
/* Waits for the copies, and brings the cache back within its cap. */
void us_build_id_saver_destroy(struct us_build_id_saver *saver);

/* Keeps the binaries that the sample's frames are in. */
bool us_build_id_saver_keep_frames(struct us_build_id_saver *saver, const struct us_sample *sample,
                                   struct us_error *error);
/* Keeps all that are mapped, for a sample that has yet to be unwound. */
bool us_build_id_saver_keep_all(struct us_build_id_saver *saver, uint64_t time,
                                struct us_error *error);

#endif
