/* An executable mapping. It lives, at one address, as long as the machine that it belongs to,
 * unless that machine forgets. */
#ifndef US_PROCESS_MAPPING_H
#define US_PROCESS_MAPPING_H

#include "object/object.h"
#include "unwind/walk.h"

/* What a recording says of a mapped file, where the record itself has no id. */
struct us_recorded_file {
    uint64_t device, inode;
    uint64_t time; /* of the mapping */
    uint32_t generation;
    /* perf's header lists the id of the file that was at the path when the recording ended. */
    enum { US_ID_IS_CERTAIN, US_ID_IS_LISTED, US_ID_IS_LISTED_TWICE, US_ID_IS_ABSENT } id;
};

struct us_mapping {
    struct us_region region; /* first, so that a frame's region leads back here */
    uint64_t serial;         /* counts the mappings of a machine from one, and is never reused */
    uint64_t file_offset;    /* of region.start */
    const char *name; /* the `dso` of every output; unless live, equal names share one address */
    struct us_object *object; /* null when nothing could describe the code */
    bool generated;           /* by a JIT or the kernel, so one address can hold other code later */
    atomic_bool resolved;     /* `has_names` and the region's kind, module and bias are set */
    bool has_names;           /* `object` is the right binary, so its symbols apply */
    uint32_t references;
    struct us_recorded_file file;
};

/* Of one that is resolved: neither the file that ran nor its debug file was found. */
static inline bool us_mapping_is_lost(const struct us_mapping *mapping)
{
    return !mapping->has_names && (mapping->region.kind == US_REGION_NO_BINARY ||
                                   mapping->region.kind == US_REGION_WRONG_BINARY);
}

static inline const struct us_mapping *us_frame_mapping(const struct us_frame *frame)
{
    return (const struct us_mapping *)frame->region;
}

static inline bool us_frame_is_generated(const struct us_frame *frame)
{
    return frame->region && us_frame_mapping(frame)->generated;
}

#endif
