#include "session/flight_recorder.h"

#include "perfdata/read/reader.h"
#include "perfdata/write/writer.h"
#include "source/format.h"
#include "sys/sink.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct us_segment {
    int descriptor;
    uint64_t end_time, size;
};

int us_flight_begin_segment(struct us_flight_recorder *flight, struct us_error *error)
{
    int descriptor = memfd_create("unspool", MFD_CLOEXEC);
    if (descriptor >= 0 && us_vec_push(&flight->segments, (struct us_segment){descriptor, 0, 0}))
        return descriptor;
    us_fail_errno(error, "cannot hold the recording in memory");
    if (descriptor >= 0)
        close(descriptor);
    return -1;
}

void us_flight_end_segment(struct us_flight_recorder *flight, uint64_t time, uint64_t size)
{
    struct us_segment *last = &flight->segments.items[flight->segments.count - 1];
    last->end_time = time;
    last->size = size;
    flight->bytes += size;
}

bool us_flight_forget(struct us_flight_recorder *flight, uint64_t time, uint64_t bytes)
{
    struct us_segment *all = flight->segments.items;
    bool early = false;
    size_t gone = 0;
    for (; gone < flight->segments.count && (all[gone].end_time < time || flight->bytes > bytes);
         gone++) {
        early |= all[gone].end_time >= time;
        flight->bytes -= all[gone].size;
        close(all[gone].descriptor);
    }
    flight->segments.count -= gone;
    if (gone)
        memmove(all, all + gone, flight->segments.count * sizeof *all);
    return early;
}

static struct us_source *open_segment(const struct us_segment *segment, struct us_error *error)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", segment->descriptor);
    return us_reader_open(
        &(struct us_reader_options){.path = path, .name = "the recording in memory"}, error);
}

/* Later samples need the records of tasks and mappings, however old. */
static bool has_weight(uint32_t type)
{
    return type == PERF_RECORD_SAMPLE || type == PERF_RECORD_LOST ||
           type == PERF_RECORD_LOST_SAMPLES || type == PERF_RECORD_THROTTLE ||
           type == PERF_RECORD_UNTHROTTLE;
}

static bool copy_segment(struct us_source *source, uint64_t time, struct us_writer *writer,
                         struct us_error *error)
{
    struct us_record record;
    enum us_next next;
    while ((next = source->next(source, &record, error)) == US_NEXT_ITEM)
        if ((record.time >= time || !has_weight(record.type)) &&
            !us_writer_record(writer, &record, error))
            return false;
    for (size_t i = 0; next == US_NEXT_DONE && i < source->recording->binaries.count; i++)
        if (!us_writer_binary(writer, &source->recording->binaries.items[i], error))
            return false;
    return next == US_NEXT_DONE;
}

/* The header is that of the last segment, which is open already. */
static bool join_segments(const struct us_flight_recorder *flight, struct us_source *last,
                          uint64_t time, struct us_writer *writer, struct us_error *error)
{
    for (size_t i = 0; i + 1 < flight->segments.count; i++) {
        struct us_source *source = open_segment(&flight->segments.items[i], error);
        if (!source)
            return false;
        bool copied = copy_segment(source, time, writer, error);
        source->close(source);
        if (!copied)
            return false;
    }
    return copy_segment(last, time, writer, error) && us_writer_finish(writer, error);
}

bool us_flight_write(const struct us_flight_recorder *flight, uint64_t time, const char *path,
                     int zstd_level, uint64_t *size, struct us_error *error)
{
    struct us_sink sink;
    if (!us_sink_open(&sink, path, error))
        return false;
    (void)fchmod(sink.fd, S_IRUSR | S_IWUSR);
    struct us_writer_options options = {.fd = sink.fd, .name = path, .zstd_level = zstd_level};
    struct us_source *last =
        open_segment(&flight->segments.items[flight->segments.count - 1], error);
    struct us_writer *writer = last ? us_writer_create(last->recording, &options, error) : NULL;
    bool ok =
        writer && join_segments(flight, last, time, writer, error) && us_sink_commit(&sink, error);
    if (ok)
        *size = us_writer_size(writer);
    us_writer_destroy(writer);
    if (last)
        last->close(last);
    us_sink_discard(&sink);
    return ok;
}

void us_flight_free(struct us_flight_recorder *flight)
{
    us_flight_forget(flight, UINT64_MAX, 0);
    us_vec_free(&flight->segments);
}
