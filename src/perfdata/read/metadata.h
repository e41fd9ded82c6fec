/* What a recording says about itself, from the sections of a file or the records of a pipe. */
#ifndef US_PERFDATA_READ_METADATA_H
#define US_PERFDATA_READ_METADATA_H

#include "source/recording.h"

struct us_event_description {
    const char *name;
    struct us_bytes format; /* of a tracepoint; borrows from the recording */
};

struct us_metadata {
    struct us_recording *recording;
    uint64_t bytes; /* taken so far, against the limit */
    uint64_t unknown_features, first_unknown_feature;
    uint32_t damaged_feature;      /* the first, or zero */
    struct us_map names_by_config; /* by an event's type and config, an index into `names` */
    US_VEC(struct us_event_description) names;
};

/* All of these fail only for want of memory or past a limit. */

/* Counts bytes that are about to be kept. */
bool us_metadata_reserve(struct us_metadata *metadata, uint64_t size, struct us_error *error);
/* False for a feature that we have no use for, which need not be read. Counts unknown ones. */
bool us_metadata_wants(struct us_metadata *metadata, uint64_t feature);
bool us_metadata_feature(struct us_metadata *metadata, uint32_t feature, struct us_bytes bytes,
                         struct us_error *error);
/* A run of build-id entries, each shaped like a record. */
bool us_metadata_build_ids(struct us_metadata *metadata, struct us_bytes entries,
                           struct us_error *error);
/* A run of the 72-byte entries that named tracepoints until Linux 3.12. */
bool us_metadata_event_types(struct us_metadata *metadata, struct us_bytes entries,
                             struct us_error *error);
/* Gives events the names that the features so far hold. */
bool us_metadata_name_events(struct us_metadata *metadata, struct us_error *error);
bool us_metadata_rename(struct us_metadata *metadata, const struct us_event *event,
                        struct us_bytes name, struct us_error *error);
void us_metadata_free(struct us_metadata *metadata);

/* The bytes before the first NUL, or all. */
static inline struct us_bytes us_until_nul(struct us_bytes bytes)
{
    if (bytes.data)
        bytes.size = strnlen((const char *)bytes.data, bytes.size);
    return bytes;
}

/* A string of the header: its padded size, then its bytes. */
static inline struct us_bytes us_read_header_string(struct us_cursor *cursor)
{
    return us_until_nul(us_read_bytes(cursor, us_read_u32(cursor)));
}

#endif
