/* Writes perf.data that perf reads, in the byte order of the recording that it is given. After any
 * failure the only call left is us_writer_destroy(). */
#ifndef US_PERFDATA_WRITE_WRITER_H
#define US_PERFDATA_WRITE_WRITER_H

#include "perfdata/encode.h"
#include "sys/patience.h"

struct us_writer_options {
    int fd;           /* stays the caller's to close; an empty file unless `pipe_format` */
    const char *name; /* for messages */
    bool pipe_format; /* never seeks */
    int zstd_level;   /* zero leaves the records uncompressed */
    struct us_patience patience; /* for a pipe; without it, a write blocks */
    /* May be null. Changes the attr under which an event is written: its flags, max_stack and
     * stack_size, and its sample_type as far as us_encode_edited_sample() allows. */
    void (*edit_attr)(void *context, const struct us_event *event, struct us_attr *attr);
    void *context;
};

struct us_writer;

/* The header is made from `recording`, which must outlive the writer: its events, its binaries,
 * its features as they are (tracing data included), and its strings where no feature holds them.
 * Binaries that it gains later are written too, and so are events, though no checkpoint has them.
 */
struct us_writer *us_writer_create(const struct us_recording *recording,
                                   const struct us_writer_options *options, struct us_error *error);
/* Writes nothing more. */
void us_writer_destroy(struct us_writer *writer);

/* Appends a record as it is. A sample whose sample_type was edited keeps its chain and trailer,
 * and whatever else the new type has room for. */
bool us_writer_record(struct us_writer *writer, const struct us_record *record,
                      struct us_error *error);
bool us_writer_sample(struct us_writer *writer, const struct us_record *record,
                      const struct us_sample_edit *edit, struct us_error *error);
/* Adds a build id, unless that path has it already. */
bool us_writer_binary(struct us_writer *writer, const struct us_recorded_binary *binary,
                      struct us_error *error);

/* Records must come in time order, give or take stragglers: the writer ends a round by itself
 * whenever it empties its buffer, about once a megabyte. */

/* Hands everything so far to the kernel. If the process is killed or the disk fills afterwards,
 * the file reads back up to here, with its architecture, event names and build ids. */
bool us_writer_checkpoint(struct us_writer *writer, struct us_error *error);
/* Completes the file. */
bool us_writer_finish(struct us_writer *writer, struct us_error *error);
/* Bytes handed to the kernel so far. */
uint64_t us_writer_size(const struct us_writer *writer);
/* Bytes of records that have yet to be, before any compression. */
size_t us_writer_pending(const struct us_writer *writer);

#endif
