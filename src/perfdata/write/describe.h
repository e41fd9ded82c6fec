/* Encodes what a recording says about itself: the header and sections of a file, or the records
 * that stand for them in a pipe. */
#ifndef US_PERFDATA_WRITE_DESCRIBE_H
#define US_PERFDATA_WRITE_DESCRIBE_H

#include "perfdata/encode.h"
#include "source/format.h"

struct us_description {
    const struct us_recording *recording;
    US_VEC(struct us_attr) attrs; /* as they are written, by event */
    US_VEC(struct us_recorded_binary) binaries;
    int zstd_level;
    uint32_t most_inflated; /* that one compressed record can give */
};

struct us_header_layout {
    uint64_t attr_entry_size, attrs_offset, attrs_size;
    uint64_t data_offset, data_size;
    uint64_t features; /* bits; we write none but perf's */
};

/* `offset` is where in the file the encoder's next byte will go. These fill in `layout`. */
void us_describe_attrs(struct us_encoder *encoder, const struct us_description *description,
                       uint64_t offset, struct us_header_layout *layout);
/* `wanted` has a bit for each feature. */
void us_describe_features(struct us_encoder *encoder, const struct us_description *description,
                          uint64_t wanted, uint64_t offset, struct us_header_layout *layout);
void us_describe_file_header(struct us_encoder *encoder, const struct us_header_layout *layout);

/* False if one record cannot hold the ids that tell it from other events. */
bool us_describe_event_as_records(struct us_encoder *encoder,
                                  const struct us_description *description, size_t index);
/* Without `all`, only those that a file needs to be read after a crash. */
void us_describe_features_as_records(struct us_encoder *encoder,
                                     const struct us_description *description, bool all);
void us_describe_feature_as_record(struct us_encoder *encoder,
                                   const struct us_description *description, uint32_t id);
void us_describe_binary_as_record(struct us_encoder *encoder,
                                  const struct us_recorded_binary *binary);

#endif
