/* A recording as a stream of records, whether it comes from a file or from the kernel. */
#ifndef US_SOURCE_RECORDING_H
#define US_SOURCE_RECORDING_H

#include "base/arena.h"
#include "base/build_id.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/map.h"
#include "base/vec.h"
#include "source/attr.h"

#include <stdatomic.h>

/* Lives as long as its source, at one address. Only `name` changes once samples refer to it. */
struct us_event {
    uint32_t index;
    const char *name; /* never null */
    struct us_attr attr;
    struct us_bytes raw_attr; /* as recorded */
    bool big_endian;
    US_VEC(uint64_t) ids;
    /* Of a tracepoint: its description in tracefs, and the fields that it lists. */
    struct us_bytes format;
    const struct us_event_field *fields;
    size_t field_count;
    const char *weighed_by; /* the field that stands in for the period, or null */
};

/* Samples that the kernel dropped, or did not take because it was throttling the event. */
struct us_loss {
    uint32_t event;
    uint32_t pid, tid; /* US_NO_TASK when they could be any task's */
    uint64_t start, end;
    uint64_t samples, weight;
    uint64_t beside; /* the weight of the event's samples in the times that were asked for */
};

struct us_recorded_binary {
    const char *path;
    struct us_build_id build_id;
    int32_t pid;
    uint8_t cpu_mode; /* PERF_RECORD_MISC_KERNEL and so on */
};

/* A section of the header as it was recorded, in the recording's byte order. */
struct us_feature {
    uint32_t id; /* an enum us_feature_id */
    struct us_bytes bytes;
};

/* What a recording says about itself. In a pipe it grows while records are read. */
struct us_recording {
    const char *name; /* for messages */
    bool big_endian;
    bool complete; /* false once the file turned out to be cut short */
    const char *arch, *kernel, *hostname, *recorder_version, *cpu, *command_line; /* or null */
    uint32_t cpu_count;
    uint16_t elf_machine; /* of the recorded programs; zero when unknown */
    /* Added to a sample's time, gives the nanoseconds since 1970. Zero when unknown. */
    uint64_t wall_offset;
    uint64_t written; /* when the file last changed, in nanoseconds since 1970; or zero */
    struct {
        uint8_t long_size;
        struct us_bytes strings; /* the kernel's printk_formats, to which fields may point */
    } tracing;
    US_VEC(struct us_event *) events;
    US_VEC(struct us_recorded_binary) binaries;
    /* A file has these once it has been read to its end. */
    uint64_t first_time, last_time; /* of all samples, whatever was selected, waits included */
    uint64_t lost, throttles, throttled_time;
    US_VEC(struct us_loss) losses;
    uint64_t unselected;              /* samples that the reader's us_selection has left out */
    uint64_t bytes_read, bytes_total; /* for progress; the total is zero when unknown */
    uint64_t unknown_records;         /* skipped so far */
    bool pipe_format, compressed;
    US_VEC(struct us_feature) features;
    struct us_map event_by_id;
    size_t id_count;
    struct us_arena arena; /* holds the events, and whatever else should live as long */
};

/* Ends the recorder's version when the BPF collector copied the stacks. */
#define US_BPF_REMARK " with BPF"

/* Building a recording, starting from a zeroed one with its name and byte order set. These copy
 * what they are given. `raw_attr` is a perf_event_attr; a null `name` is made from it. */
struct us_event *us_recording_add_event(struct us_recording *recording, struct us_bytes raw_attr,
                                        const char *name, struct us_error *error);
bool us_recording_add_id(struct us_recording *recording, struct us_event *event, uint64_t id,
                         struct us_error *error);
bool us_recording_add_binary(struct us_recording *recording,
                             const struct us_recorded_binary *binary, struct us_error *error);
/* Replaces an earlier one with the same id. */
bool us_recording_add_feature(struct us_recording *recording, uint32_t id, struct us_bytes bytes,
                              struct us_error *error);
/* Null when the recording lacks it. */
const struct us_feature *us_recording_feature(const struct us_recording *recording, uint32_t id);
void us_recording_free(struct us_recording *recording);

/* Reference-counted memory that records borrow from. */
struct us_chunk {
    atomic_size_t references;
    void (*destroy)(struct us_chunk *chunk);
    /* Null, or gives the memory back until the bytes are read again. */
    void (*page_out)(const struct us_chunk *chunk);
    size_t size; /* the memory that it keeps, for budgets */
};

static inline void us_chunk_retain(struct us_chunk *chunk)
{
    atomic_fetch_add_explicit(&chunk->references, 1, memory_order_relaxed);
}

static inline void us_chunk_release(struct us_chunk *chunk)
{
    if (atomic_fetch_sub_explicit(&chunk->references, 1, memory_order_acq_rel) == 1)
        chunk->destroy(chunk);
}

/* A chunk from the heap with one reference, and its `size` bytes in `*bytes`; null without memory.
 */
struct us_chunk *us_chunk_create(size_t size, uint8_t **bytes);

#define US_NO_TASK UINT32_MAX

struct us_record {
    uint32_t type;
    uint16_t misc;
    uint32_t pid, tid;            /* of a sample; US_NO_TASK when it has none */
    int mapped_file;              /* live: an O_PATH descriptor until the next record; or zero */
    uint64_t time;                /* zero when it has none */
    uint64_t offset;              /* in the file, for messages */
    const struct us_event *event; /* never null in a record from the kernel */
    struct us_bytes bytes;        /* the whole record, header included */
    struct us_chunk *chunk;       /* retain it to keep `bytes` past the next call of next() */
};

/* Not a record of any file: a live source has nothing more for now, so finish what is queued. */
#define US_RECORD_IDLE UINT32_MAX

/* Hands out records in time order; ties and records without a time keep file order. Compression,
 * rounds, attrs and features are dealt with inside, and a deferred user chain arrives joined to
 * its samples. Release every chunk before close(). */
struct us_source {
    const struct us_recording *recording;
    enum us_next (*next)(struct us_source *source, struct us_record *record,
                         struct us_error *error);
    void (*close)(struct us_source *source);
};

#endif
