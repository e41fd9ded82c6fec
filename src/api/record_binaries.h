/* Makes a live recording outlast its binaries: their build ids go into the file, and copies into
 * the build-id cache, on a thread of their own. */
#ifndef US_API_RECORD_BINARIES_H
#define US_API_RECORD_BINARIES_H

#include "perfdata/writer.h"
#include "profile/profile.h"

struct us_keeper;

/* The profile and the writer must outlive it. Without `copies`, only build ids are kept. */
struct us_keeper *us_keeper_create(struct us_profile *profile, struct us_writer *writer,
                                   bool copies, struct us_error *error);
/* Waits for the copies. */
void us_keeper_destroy(struct us_keeper *keeper);

/* Writes a mapping, with a build id where the kernel gave none and the binary has one. */
bool us_keeper_write_mapping(struct us_keeper *keeper, const struct us_record *record,
                             struct us_error *error);
/* Keeps the binaries that the sample's frames are in. */
bool us_keeper_keep_frames(struct us_keeper *keeper, const struct us_sample *sample,
                           struct us_error *error);
/* Keeps all that were mapped so far, for a sample that has yet to be unwound. */
bool us_keeper_keep_all(struct us_keeper *keeper, struct us_error *error);

#endif
