/* The fields of the kernel's records. Results borrow from the record. Parsing is thread-safe, and
 * returns false when the record is too short for what it claims to hold. */
#ifndef US_SOURCE_RECORDS_H
#define US_SOURCE_RECORDS_H

#include "source/sample.h"

/* Fills all of `record` but its offset and chunk from the bytes of one whole record. False when it
 * is too short for its ids. A record whose id no event has gets a null event if it is a sample,
 * and the first event otherwise. */
bool us_record_decode(const struct us_recording *recording, struct us_bytes bytes,
                      struct us_record *record);

/* The count in a LOST or LOST_SAMPLES record; zero for any other. */
uint64_t us_record_lost(const struct us_record *record);

/* The size that a record of the kernel's other than a sample ought to have, going by its type and
 * its name; zero where the type does not tell. */
size_t us_record_natural_size(const struct us_record *record);

/* The event that owns a counter id, or null. */
const struct us_event *us_recording_event(const struct us_recording *recording, uint64_t id);

/* MMAP and MMAP2. */
struct us_mmap_fields {
    uint32_t pid, tid;
    uint64_t start, length, file_offset;
    uint64_t device, inode; /* these and the generation, or else the build id */
    uint32_t generation;
    struct us_build_id build_id;
    bool executable, shared;
    const char *path;
    /* From the note that our recorder adds; see docs/file-format.md. */
    struct us_build_id own_id;
    uint64_t member_offset;
};

bool us_parse_mmap(const struct us_record *record, struct us_mmap_fields *mmap);

#define US_MAPPING_NOTE_MAGIC "USPM"
enum { US_MAPPING_NOTE_VERSION = 1, US_MAPPING_NOTE_SIZE = 40 };

struct us_comm_fields {
    uint32_t pid, tid;
    bool exec;
    const char *name;
};

bool us_parse_comm(const struct us_record *record, struct us_comm_fields *comm);

/* FORK and EXIT. */
struct us_task_fields {
    uint32_t pid, parent_pid, tid, parent_tid;
    bool synthesized; /* the recorder found the task running: its mappings follow */
};

bool us_parse_task(const struct us_record *record, struct us_task_fields *task);

struct us_ksymbol_fields {
    uint64_t address;
    uint32_t length;
    bool removed;
    const char *name;
};

bool us_parse_ksymbol(const struct us_record *record, struct us_ksymbol_fields *symbol);

#endif
