/* A file's features must follow its data, so a checkpoint has only the two that perf asks for, and
 * the next records overwrite them. The data opens with the vital ones as records, as in a pipe, and
 * build ids join it as records too. Finishing moves the start of the data past that opening. */
#include "perfdata/write/writer.h"

#include "base/strings.h"
#include "perfdata/seekable.h"
#include "perfdata/write/describe.h"
#include "source/layout.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>
#include <zstd.h>
#include <zstd_errors.h>

enum {
    BUFFER_SIZE = 1 << 20,
    PAYLOAD_SIZE = (US_RECORD_MAX & ~7) - US_RECORD_HEADER_SIZE,
};

struct us_writer {
    struct us_writer_options options;
    struct us_description description;
    struct us_header_layout layout;
    uint64_t size, end_of_opening;
    size_t events_described, ids_described;

    struct us_encoder records; /* not yet compressed or written */
    struct us_encoder scratch;
    ZSTD_CCtx *zstd;
    US_VEC(uint64_t) chain;

    struct us_strings paths;
    struct us_map known_binaries; /* by the number of the path and a hash of the build id */
    size_t binaries_taken, binaries_announced;
};

static bool fail_write(const struct us_writer *writer, struct us_error *error)
{
    if (errno == ETIMEDOUT && writer->options.patience.keep_waiting)
        return us_fail(error, US_ERROR_SYSTEM,
                       "nothing is reading %s, so the rest of the recording is lost",
                       writer->options.name);
    return us_fail_errno(error, "cannot write %s", writer->options.name);
}

/* One small write, which a signal cannot tear. It leaves the file's position alone. */
static bool write_at(const struct us_writer *writer, struct us_encoder *bytes, uint64_t offset,
                     struct us_error *error)
{
    size_t size = bytes->bytes.count;
    bool written = !bytes->failed || us_fail_memory(error);
    for (size_t done = 0; written && done < size;) {
        ssize_t more = pwrite(writer->options.fd, bytes->bytes.items + done, size - done,
                              (off_t)(offset + done));
        written = more > 0 || fail_write(writer, error);
        done += (size_t)more;
    }
    us_encoder_free(bytes);
    return written;
}

static bool update_header(const struct us_writer *writer, struct us_error *error)
{
    struct us_encoder header = {.big_endian = writer->records.big_endian};
    us_describe_file_header(&header, &writer->layout);
    return write_at(writer, &header, 0, error);
}

static bool emit(struct us_writer *writer, struct us_encoder *encoder, struct us_error *error)
{
    if (encoder->failed)
        return us_fail_memory(error);
    if (writer->layout.features && encoder->bytes.count) {
        writer->layout.features = 0;
        if (!update_header(writer, error))
            return false;
    }
    struct us_bytes bytes = us_encoded(encoder);
    if (!(writer->options.patience.keep_waiting
              ? us_write_patiently(writer->options.fd, bytes.data, bytes.size,
                                   writer->options.patience)
              : us_write_bytes(writer->options.fd, bytes)))
        return fail_write(writer, error);
    writer->size += encoder->bytes.count;
    encoder->bytes.count = 0;
    return true;
}

static bool take_new_events(struct us_writer *writer, struct us_error *error)
{
    struct us_description *description = &writer->description;
    while (description->attrs.count < description->recording->events.count) {
        const struct us_event *event =
            description->recording->events.items[description->attrs.count];
        struct us_attr attr = event->attr;
        attr.sample_type &= US_SAMPLE_KNOWN;
        attr.flags &= ~(US_ATTR_DEFER_CALLCHAIN | US_ATTR_DEFER_OUTPUT | US_ATTR_WRITE_BACKWARD);
        if (writer->options.edit_attr)
            writer->options.edit_attr(writer->options.context, event, &attr);
        if (!us_vec_push(&description->attrs, attr))
            return us_fail_memory(error);
    }
    return true;
}

bool us_writer_binary(struct us_writer *writer, const struct us_recorded_binary *binary,
                      struct us_error *error)
{
    uint32_t path = us_strings_number(&writer->paths, binary->path, strlen(binary->path));
    uint64_t id = us_hash_bytes(binary->build_id.bytes, US_BUILD_ID_MAX);
    uint32_t *known = path == US_NONE ? NULL : us_map_at(&writer->known_binaries, path, id);
    if (!known)
        return us_fail_memory(error);
    if (*known != US_NONE || !binary->build_id.size)
        return true;
    *known = 1;
    struct us_recorded_binary copy = *binary;
    copy.path = writer->paths.all.items[path].text;
    return us_vec_push(&writer->description.binaries, copy) || us_fail_memory(error);
}

static bool take_news(struct us_writer *writer, struct us_error *error)
{
    const struct us_recording *recording = writer->description.recording;
    while (writer->binaries_taken < recording->binaries.count)
        if (!us_writer_binary(writer, &recording->binaries.items[writer->binaries_taken++], error))
            return false;
    return take_new_events(writer, error);
}

static bool announce_events(struct us_writer *writer, struct us_error *error)
{
    while (writer->events_described < writer->description.attrs.count)
        if (!us_describe_event_as_records(&writer->scratch, &writer->description,
                                          writer->events_described++))
            return us_fail(error, US_ERROR_LIMIT,
                           "cannot write %s: an event has more ids than the pipe format can hold; "
                           "write to a file instead",
                           writer->options.name);
    return true;
}

static void announce_binaries(struct us_writer *writer)
{
    while (writer->binaries_announced < writer->description.binaries.count)
        us_describe_binary_as_record(
            &writer->scratch, &writer->description.binaries.items[writer->binaries_announced++]);
}

/* The stream is flushed but never ended, as perf's is. */
static bool compress_records(struct us_writer *writer, struct us_error *error)
{
    struct us_encoder *out = &writer->scratch;
    ZSTD_inBuffer input = {writer->records.bytes.items, writer->records.bytes.count, 0};
    for (size_t left = 1; left;) {
        if (!us_vec_reserve(&out->bytes, out->bytes.count + US_RECORD_MAX))
            return us_fail_memory(error);
        /* The payload goes where it belongs; the header is encoded once its size is known. */
        ZSTD_outBuffer payload = {out->bytes.items + out->bytes.count + US_RECORD_HEADER_SIZE,
                                  PAYLOAD_SIZE, 0};
        left = ZSTD_compressStream2(writer->zstd, &payload, &input, ZSTD_e_flush);
        if (ZSTD_getErrorCode(left) == ZSTD_error_memory_allocation)
            return us_fail_memory(error);
        if (ZSTD_isError(left))
            return us_fail(error, US_ERROR_SYSTEM, "cannot compress %s: %s", writer->options.name,
                           ZSTD_getErrorName(left));
        left |= input.size - input.pos;
        if (!payload.pos)
            continue;
        us_encode_u32(out, US_RECORD_COMPRESSED);
        us_encode_u16(out, 0);
        us_encode_u16(out, (uint16_t)(US_RECORD_HEADER_SIZE + payload.pos));
        out->bytes.count += payload.pos;
    }
    writer->records.bytes.count = 0;
    return true;
}

static bool flush(struct us_writer *writer, bool with_binaries, struct us_error *error)
{
    bool pipe_format = writer->options.pipe_format;
    if (writer->records.failed)
        return us_fail_memory(error);
    if (!take_news(writer, error) || (pipe_format && !announce_events(writer, error)))
        return false;
    if (pipe_format || with_binaries)
        announce_binaries(writer);
    if (!writer->records.bytes.count)
        return emit(writer, &writer->scratch, error);
    if (writer->zstd && !compress_records(writer, error))
        return false;
    us_encode_end(&writer->records, us_encode_begin(&writer->records, US_RECORD_FINISHED_ROUND, 0));
    return emit(writer, &writer->scratch, error) && emit(writer, &writer->records, error);
}

static bool flush_if_full(struct us_writer *writer, struct us_error *error)
{
    if (writer->records.bytes.count < BUFFER_SIZE && !writer->records.failed)
        return true;
    return writer->layout.features ? us_writer_checkpoint(writer, error)
                                   : flush(writer, false, error);
}

static bool open_pipe(struct us_writer *writer, struct us_error *error)
{
    us_encode_u64(&writer->scratch, US_MAGIC);
    us_encode_u64(&writer->scratch, US_PIPE_HEADER_SIZE);
    if (!announce_events(writer, error))
        return false;
    us_describe_features_as_records(&writer->scratch, &writer->description, true);
    return flush(writer, true, error);
}

static bool open_file(struct us_writer *writer, struct us_error *error)
{
    struct us_encoder *opening = &writer->records;
    us_describe_attrs(opening, &writer->description, US_FILE_HEADER_SIZE, &writer->layout);
    writer->events_described = writer->description.attrs.count;
    writer->ids_described = writer->description.recording->id_count;
    writer->layout.data_offset = US_FILE_HEADER_SIZE + opening->bytes.count;
    us_describe_features_as_records(opening, &writer->description, false);
    writer->end_of_opening = US_FILE_HEADER_SIZE + opening->bytes.count;
    writer->layout.data_size = writer->end_of_opening - writer->layout.data_offset;
    us_describe_file_header(&writer->scratch, &writer->layout);
    return emit(writer, &writer->scratch, error) && emit(writer, opening, error);
}

static bool start_zstd(struct us_writer *writer, struct us_error *error)
{
    writer->zstd = ZSTD_createCCtx();
    if (!writer->zstd)
        return us_fail_memory(error);
    /* Any level is clamped, never refused. */
    ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel, writer->options.zstd_level);
    return true;
}

struct us_writer *us_writer_create(const struct us_recording *recording,
                                   const struct us_writer_options *options, struct us_error *error)
{
    struct us_writer *writer = calloc(1, sizeof *writer);
    if (!writer) {
        us_fail_memory(error);
        return NULL;
    }
    writer->options = *options;
    writer->description = (struct us_description){.recording = recording,
                                                  .zstd_level = options->zstd_level,
                                                  .most_inflated = 2 * BUFFER_SIZE};
    writer->records.big_endian = writer->scratch.big_endian = recording->big_endian;
    if ((!options->zstd_level || start_zstd(writer, error)) && take_news(writer, error) &&
        (options->pipe_format ? open_pipe(writer, error) : open_file(writer, error)))
        return writer;
    us_writer_destroy(writer);
    return NULL;
}

void us_writer_destroy(struct us_writer *writer)
{
    if (!writer)
        return;
    us_vec_free(&writer->description.attrs);
    us_vec_free(&writer->description.binaries);
    us_vec_free(&writer->chain);
    us_encoder_free(&writer->records);
    us_encoder_free(&writer->scratch);
    ZSTD_freeCCtx(writer->zstd);
    us_strings_free(&writer->paths);
    us_map_free(&writer->known_binaries);
    free(writer);
}

static bool fail_sample(const struct us_writer *writer, const struct us_record *record,
                        struct us_error *error)
{
    return us_fail(error, US_ERROR_FORMAT,
                   "%s: the sample at offset %" PRIu64 " is malformed, or too large with its chain",
                   writer->description.recording->name, record->offset);
}

static uint64_t written_type(const struct us_writer *writer, const struct us_record *record)
{
    return writer->description.attrs.items[record->event->index].sample_type;
}

bool us_writer_sample(struct us_writer *writer, const struct us_record *record,
                      const struct us_sample_edit *edit, struct us_error *error)
{
    if (!take_new_events(writer, error))
        return false;
    if (!us_encode_edited_sample(&writer->records, record, written_type(writer, record), edit))
        return fail_sample(writer, record, error);
    return flush_if_full(writer, error);
}

static bool convert_sample(struct us_writer *writer, const struct us_record *record,
                           struct us_error *error)
{
    struct us_sample_fields sample;
    if (!us_parse_sample(record, &sample))
        return fail_sample(writer, record, error);
    if (!us_vec_reserve(&writer->chain, sample.chain.count))
        return us_fail_memory(error);
    for (size_t i = 0; i < sample.chain.count; i++)
        writer->chain.items[i] = us_word(sample.chain, i);
    struct us_sample_edit edit = {writer->chain.items, sample.chain.count, true, true,
                                  sample.trailer};
    return us_writer_sample(writer, record, &edit, error);
}

bool us_writer_record(struct us_writer *writer, const struct us_record *record,
                      struct us_error *error)
{
    if (record->type == US_RECORD_IDLE)
        return true;
    if (!take_new_events(writer, error))
        return false;
    if (record->type == PERF_RECORD_SAMPLE &&
        written_type(writer, record) != record->event->attr.sample_type)
        return convert_sample(writer, record, error);
    us_encode_bytes(&writer->records, record->bytes.data, record->bytes.size);
    return flush_if_full(writer, error);
}

bool us_writer_checkpoint(struct us_writer *writer, struct us_error *error)
{
    if (!flush(writer, true, error))
        return false;
    if (writer->options.pipe_format)
        return true;
    struct us_encoder features = {.big_endian = writer->records.big_endian};
    writer->layout.data_size = writer->size - writer->layout.data_offset;
    us_describe_features(&features, &writer->description, US_CHECKPOINT_FEATURES, writer->size,
                         &writer->layout);
    return write_at(writer, &features, writer->size, error) && update_header(writer, error);
}

bool us_writer_finish(struct us_writer *writer, struct us_error *error)
{
    if (!flush(writer, false, error))
        return false;
    if (writer->options.pipe_format) {
        if (!writer->description.recording->complete)
            us_describe_feature_as_record(&writer->scratch, &writer->description,
                                          US_FEATURE_VERSION);
        return emit(writer, &writer->scratch, error);
    }
    /* perf takes a file without data for one whose recorder was killed. */
    struct us_encoder *rest = &writer->records;
    if (writer->size == writer->end_of_opening)
        us_encode_end(rest, us_encode_begin(rest, US_RECORD_FINISHED_ROUND, 0));
    const struct us_description *description = &writer->description;
    struct us_header_layout finished = writer->layout, *layout = &finished;
    layout->data_offset = writer->end_of_opening;
    layout->data_size = writer->size + rest->bytes.count - layout->data_offset;
    us_describe_features(rest, description, UINT64_MAX, writer->size + rest->bytes.count, layout);
    if (writer->events_described != description->attrs.count ||
        writer->ids_described != description->recording->id_count)
        us_describe_attrs(rest, description, writer->size + rest->bytes.count, layout);
    if (!emit(writer, rest, error))
        return false;
    writer->layout = finished;
    return update_header(writer, error);
}

uint64_t us_writer_size(const struct us_writer *writer)
{
    return writer->size;
}

size_t us_writer_pending(const struct us_writer *writer)
{
    return writer->records.bytes.count;
}
