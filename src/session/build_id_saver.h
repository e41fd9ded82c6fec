/* Makes a live recording outlast its binaries: their build ids go into the file, and copies into
 * the build-id cache, on a thread of their own. */
#ifndef US_SESSION_BUILD_ID_SAVER_H
#define US_SESSION_BUILD_ID_SAVER_H

#include "perfdata/write/writer.h"
#include "pipeline/pipeline.h"

struct us_build_id_saver;

/* The profile and the writer must outlive it. Without `copies`, only build ids are kept. */
struct us_build_id_saver *us_build_id_saver_create(struct us_pipeline *pipeline,
                                                   struct us_writer *writer, bool copies,
                                                   struct us_error *error);
/* Waits for the copies. */
void us_build_id_saver_destroy(struct us_build_id_saver *saver);

/* Writes a mapping, with a build id where the kernel gave none and the binary has one. */
bool us_build_id_saver_write_mapping(struct us_build_id_saver *saver,
                                     const struct us_record *record, struct us_error *error);
/* Keeps the binaries that the sample's frames are in. */
bool us_build_id_saver_keep_frames(struct us_build_id_saver *saver, const struct us_sample *sample,
                                   struct us_error *error);
/* Keeps all that were mapped so far, for a sample that has yet to be unwound. */
bool us_build_id_saver_keep_all(struct us_build_id_saver *saver, struct us_error *error);

#endif
