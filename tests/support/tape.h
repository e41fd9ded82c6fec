/* Recordings in memory: made at random, written by our writer, and read back. */
#ifndef US_TESTS_TAPE_H
#define US_TESTS_TAPE_H

#include "perfdata/read/reader.h"
#include "perfdata/write/writer.h"
#include "source/format.h"

#define TAPE_BASIC_FIELDS                                                                          \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |                \
     PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN)

/* A recording, and its records end to end in time order. */
struct tape {
    struct us_recording recording;
    struct us_encoder records;
    uint64_t seed, time;
};

void tape_init(struct tape *tape, uint64_t seed, bool big_endian);
void tape_free(struct tape *tape);
/* The event's id is its index plus one. */
const struct us_event *tape_event(struct tape *tape, struct us_attr attr);
/* Appends a sample with a random value in every field, and returns them. The arrays hold until the
 * next call. */
struct us_sample_fields tape_sample(struct tape *tape, const struct us_event *event);
/* Decodes the record at `*offset` and moves past it; false at the end. */
bool tape_next(const struct tape *tape, size_t *offset, struct us_record *record);

/* A new file in memory. */
int tape_file(struct us_bytes contents);
/* Writes all of the tape to a new file in memory, with a checkpoint after every `period` records
 * unless that is zero. */
int tape_write(const struct tape *tape, struct us_writer_options options, size_t period);
/* The caller frees the bytes. */
struct us_bytes tape_contents(int fd);

/* A reader, and what it has said. */
struct playback {
    struct us_source *source; /* null if opening failed */
    struct us_error error;
    unsigned warnings;
    char warning[4096]; /* all of them */
};

void playback_open(struct playback *playback, int fd, bool map_file);
/* False at the end, and after a failure, which sets error.status. */
bool playback_next(struct playback *playback, struct us_record *record);
void playback_close(struct playback *playback);

#endif
