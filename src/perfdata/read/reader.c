/* input -> window -> scan -> dispatch -> selector -> order -> deferred, and what to say when the
 * bytes run out. */
#include "perfdata/read/reader.h"

#include "perfdata/read/deferred.h"
#include "perfdata/read/header.h"
#include "perfdata/read/input.h"
#include "perfdata/read/scan.h"
#include "source/format.h"

#include <inttypes.h>
#include <sys/stat.h>

enum {
    /* Rounds are a promise that recorders do not always keep. Staying this far ahead of the
     * records handed out puts nearly all stragglers in their place. */
    LOOKAHEAD = 4 << 20,
    IDLE_MILLISECONDS = 250,
};

struct reader {
    struct us_source source;
    struct us_recording recording;
    struct us_reader_options options; /* its path is that of the piece at hand */
    struct us_input input;
    struct us_header header;
    struct us_dispatch dispatch;
    struct us_scan scan;
    size_t file_index;
    uint64_t samples_in_earlier_pieces;
    uint64_t bytes_in_earlier_files;

    enum { SCANNING, DRAINING_FOR_IDLE, WAITING, SCANNED, REPORTED } phase;
    struct us_error failure; /* told once the records before it are out */
    const char *cut_name;    /* of the first file that ended early */
    uint64_t cut_offset;
    bool had_cut_piece;
    uint64_t unread; /* bytes that make no sense at the end of an unfinished file */

    bool defers;
    struct us_deferred deferred;
};

static void start_file(struct reader *reader, size_t index, uint64_t start, uint64_t end)
{
    const struct us_seekable *file = &reader->input.files.items[index];
    us_scan_free(&reader->scan);
    reader->file_index = index;
    reader->scan = (struct us_scan){.window = {.file = file, .offset = start, .end = end},
                                    .dispatch = &reader->dispatch,
                                    .name = file->name};
}

static void note_cut(struct reader *reader, const char *name, uint64_t offset)
{
    reader->recording.complete = false;
    if (reader->cut_name)
        return;
    reader->cut_name = name;
    reader->cut_offset = offset;
}

/* A recorder that was interrupted may leave anything after its last record. */
static bool settle_damage(struct reader *reader, const char *cause)
{
    const struct us_scan *scan = &reader->scan;
    if (reader->header.state == US_FILE_UNFINISHED) {
        reader->unread += scan->window.end - scan->record_offset;
        reader->cut_name = NULL;
        note_cut(reader, scan->name, scan->record_offset);
        return true;
    }
    return us_fail(&reader->failure, US_ERROR_FORMAT,
                   "%s is damaged at offset %" PRIu64 ": %s. Its first %" PRIu64
                   " bytes can be read, as a file cut short",
                   scan->name, scan->record_offset, cause, scan->record_offset);
}

static bool settle_end_of_file(struct reader *reader)
{
    const struct us_scan *scan = &reader->scan;
    bool size_is_known = reader->file_index == 0 && !reader->recording.pipe_format &&
                         reader->header.state <= US_FILE_CUT_IN_FEATURES;
    if (scan->partial && size_is_known)
        return settle_damage(reader, "a record runs past the end of the data");
    if (scan->partial || us_scan_left_inflated(scan) ||
        (scan->window.stream && us_sequential_was_cut(scan->window.stream)))
        note_cut(reader, scan->name, scan->window.offset + scan->window.ahead.size);
    return true;
}

static void scan_more(struct reader *reader)
{
    enum us_next next = us_scan_some(&reader->scan, &reader->failure);
    reader->recording.bytes_read = reader->bytes_in_earlier_files + reader->scan.window.offset;
    reader->phase = SCANNING;
    if (next == US_NEXT_ITEM)
        return;
    const char *damage = reader->dispatch.damage;
    reader->dispatch.damage = NULL;
    bool ok =
        next == US_NEXT_DONE ? settle_end_of_file(reader) : damage && settle_damage(reader, damage);
    size_t following = reader->file_index + 1;
    if (ok && following < reader->input.files.count) {
        reader->bytes_in_earlier_files += reader->input.files.items[reader->file_index].size;
        start_file(reader, following, 0, reader->input.files.items[following].size);
        return;
    }
    reader->phase = SCANNED;
    us_order_flush(reader->dispatch.order);
}

static void warn_of_cut(const struct reader *reader)
{
    uint64_t samples = reader->dispatch.samples - reader->samples_in_earlier_pieces;
    const char *name = reader->cut_name;
    if (reader->unread)
        us_warn(&reader->options.warnings,
                "%s was cut short: its recorder did not finish it, and %" PRIu64
                " bytes from offset %" PRIu64 " are not records. Read %" PRIu64 " samples",
                reader->cut_name, reader->unread, reader->cut_offset, samples);
    else if (reader->header.state == US_FILE_UNFINISHED)
        us_warn(&reader->options.warnings,
                "%s is cut short: its recorder was killed or is still running. Read the %" PRIu64
                " whole samples in it",
                name, samples);
    else if (reader->header.state == US_FILE_CUT_IN_FEATURES)
        us_warn(&reader->options.warnings,
                "%s is cut short after its last record. Read all %" PRIu64
                " samples, but build ids and names may be missing",
                name, samples);
    else
        us_warn(&reader->options.warnings,
                "%s is cut short at offset %" PRIu64 ". Read the %" PRIu64 " whole samples in it",
                reader->cut_name, reader->cut_offset, samples);
}

/* A file that has shrunk explains whatever else went wrong, and spoils what seemed to go right. */
static bool check_sizes(const struct reader *reader, struct us_error *error)
{
    for (size_t i = 0; i < reader->input.files.count; i++)
        if (!us_seekable_check_size(&reader->input.files.items[i], error))
            return false;
    return true;
}

static enum us_next finish(struct reader *reader, struct us_error *error)
{
    if (reader->phase != REPORTED && check_sizes(reader, &reader->failure)) {
        us_dispatch_warn(&reader->dispatch, &reader->options.warnings);
        if (!us_selector_finish(&reader->dispatch.selector, &reader->options.warnings))
            us_fail_memory(&reader->failure);
        if (reader->cut_name && !reader->failure.status)
            warn_of_cut(reader);
        else if (!reader->recording.complete && !reader->failure.status && !reader->had_cut_piece)
            us_warn(&reader->options.warnings, "%s was made from a recording that was cut short",
                    reader->recording.name);
    }
    reader->phase = REPORTED;
    if (!reader->failure.status)
        return US_NEXT_DONE;
    *error = reader->failure;
    return US_NEXT_FAILED;
}

static bool start_files(struct reader *reader, struct us_metadata *metadata, struct us_error *error)
{
    struct us_input *input = &reader->input;
    struct us_recording *recording = &reader->recording;
    struct us_seekable first = input->files.items[0];
    reader->header = (struct us_header){.data_start = US_PIPE_HEADER_SIZE, .data_end = first.size};
    if (!recording->pipe_format &&
        !us_read_header(&first, input->magic.header_size, metadata, &reader->header, error))
        return false;
    if (reader->header.of_directory && !us_input_add_siblings(input, reader->options.path, error))
        return false;
    if (reader->header.of_directory && input->files.count == 1)
        return us_fail(error, US_ERROR_FORMAT,
                       "%s is only the header of a `perf record --threads` directory; the files "
                       "data.0, data.1 and so on hold the samples",
                       first.name);
    if (reader->header.state != US_FILE_WHOLE || input->compression_cut)
        note_cut(reader, first.name, first.size);
    reader->dispatch.ignores_rounds = input->files.count > 1;
    for (size_t i = 0; metadata->recording == recording && i < input->files.count; i++)
        recording->bytes_total += input->files.items[i].size;
    start_file(reader, 0, reader->header.data_start, reader->header.data_end);
    return true;
}

/* Of its header only the build ids are new. */
static bool open_piece(struct reader *reader, struct us_error *error)
{
    const char *name = reader->options.path;
    struct us_recording piece = {.name = name, .big_endian = reader->recording.big_endian};
    struct us_metadata metadata = {.recording = &piece};
    bool opened = us_input_open(&reader->input, &reader->options, name, error) &&
                  (reader->input.files.count ||
                   us_fail(error, US_ERROR_FORMAT, "%s has changed since it was listed", name)) &&
                  start_files(reader, &metadata, error);
    for (size_t i = 0; opened && i < piece.binaries.count; i++)
        opened = us_recording_add_binary(&reader->recording, &piece.binaries.items[i], error);
    us_metadata_free(&metadata);
    us_recording_free(&piece);
    return opened;
}

/* Call it once every record of the last is out. False after the last piece, or on a failure. */
static bool start_next_piece(struct reader *reader)
{
    struct us_reader_options *options = &reader->options;
    if (!options->later_piece_count || reader->failure.status ||
        !check_sizes(reader, &reader->failure))
        return false;
    if (reader->cut_name)
        warn_of_cut(reader);
    reader->had_cut_piece |= reader->cut_name != NULL;
    reader->cut_name = NULL;
    reader->unread = 0;
    reader->samples_in_earlier_pieces = reader->dispatch.samples;
    reader->bytes_in_earlier_files += reader->input.files.items[reader->file_index].size;
    us_scan_free(&reader->scan);
    us_input_close(&reader->input);
    options->path = *options->later_pieces++;
    options->later_piece_count--;
    reader->phase = SCANNING;
    return open_piece(reader, &reader->failure);
}

static enum us_next next_in_order(struct reader *reader, struct us_record *record,
                                  struct us_error *error)
{
    struct us_order *order = reader->dispatch.order;
    while (reader->phase != REPORTED) {
        if (reader->phase != SCANNING || us_order_bytes(order) > LOOKAHEAD) {
            enum us_next next = us_order_pop(order, record, &reader->failure);
            if (next == US_NEXT_ITEM)
                return next;
            if (next == US_NEXT_FAILED || (reader->phase == SCANNED && !start_next_piece(reader)))
                break;
        }
        if (reader->phase == DRAINING_FOR_IDLE) {
            reader->phase = WAITING;
            *record = (struct us_record){.type = US_RECORD_IDLE};
            return US_NEXT_ITEM;
        }
        if (reader->phase == SCANNING && us_scan_is_idle(&reader->scan, IDLE_MILLISECONDS))
            reader->phase = DRAINING_FOR_IDLE;
        else
            scan_more(reader);
    }
    return finish(reader, error);
}

static enum us_next next_joined(struct reader *reader, struct us_record *record,
                                struct us_error *error)
{
    for (;;) {
        bool last = reader->phase == REPORTED;
        enum us_next next = us_deferred_pop(&reader->deferred, last, record, error);
        if (next != US_NEXT_DONE)
            return next;
        next = next_in_order(reader, record, error);
        if (last || (next == US_NEXT_ITEM && record->type == US_RECORD_IDLE))
            return next;
        if (next == US_NEXT_ITEM && !us_deferred_push(&reader->deferred, record, error))
            return US_NEXT_FAILED;
    }
}

static enum us_next next_record(struct us_source *source, struct us_record *record,
                                struct us_error *error)
{
    struct reader *reader = (struct reader *)source;
    return reader->defers ? next_joined(reader, record, error)
                          : next_in_order(reader, record, error);
}

static void close_reader(struct us_source *source)
{
    struct reader *reader = (struct reader *)source;
    us_deferred_free(&reader->deferred);
    us_order_destroy(reader->dispatch.order);
    us_scan_free(&reader->scan);
    us_selector_free(&reader->dispatch.selector);
    us_ledger_free(&reader->dispatch.ledger);
    us_metadata_free(&reader->dispatch.metadata);
    us_input_close(&reader->input);
    us_recording_free(&reader->recording);
    free(reader);
}

static void start_stream(struct reader *reader)
{
    struct us_window *window = &reader->input.stream;
    reader->scan = (struct us_scan){
        .window = *window, .dispatch = &reader->dispatch, .name = reader->recording.name};
    *window = (struct us_window){.stream = window->stream};
    us_window_consume(&reader->scan.window, US_PIPE_HEADER_SIZE);
}

/* Pipes and unfinished files describe themselves in their first records. */
static bool read_preamble(struct reader *reader, struct us_error *error)
{
    struct us_recording *recording = &reader->recording;
    while (reader->phase == SCANNING && !reader->dispatch.past_preamble)
        scan_more(reader);
    if (reader->failure.status &&
        (!recording->events.count || reader->failure.status == US_ERROR_USAGE)) {
        *error = reader->failure;
        return false;
    }
    if (!recording->events.count && recording->pipe_format)
        note_cut(reader, recording->name, recording->bytes_read);
    for (size_t i = 0; i < recording->events.count; i++)
        if (recording->events.items[i]->attr.flags & US_ATTR_DEFER_CALLCHAIN)
            reader->defers = true;
    return us_dispatch_cover_events(&reader->dispatch, error);
}

static void describe_files(struct us_recording *recording, const struct us_reader_options *options)
{
    for (size_t i = 0; i <= options->later_piece_count; i++) {
        struct stat status;
        if (stat(i ? options->later_pieces[i - 1] : options->path, &status) != 0 ||
            !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
            continue;
        recording->written =
            (uint64_t)status.st_mtim.tv_sec * 1000000000 + (uint64_t)status.st_mtim.tv_nsec;
        recording->bytes_total += i ? (uint64_t)status.st_size : 0;
    }
}

static bool start(struct reader *reader, const struct us_reader_options *options,
                  struct us_error *error)
{
    struct us_recording *recording = &reader->recording;
    const char *name = options->name                     ? options->name
                       : strcmp(options->path, "-") == 0 ? "standard input"
                                                         : options->path;
    recording->name = us_arena_string(&recording->arena, name, strlen(name));
    reader->dispatch.order = us_order_create(recording);
    if (!recording->name || !reader->dispatch.order)
        return us_fail_memory(error);
    reader->dispatch.ledger.recording = recording;
    reader->dispatch.selector = (struct us_selector){.wanted = options->selection,
                                                     .ledger = &reader->dispatch.ledger,
                                                     .order = reader->dispatch.order};
    if (!us_selector_init(&reader->dispatch.selector, error) ||
        !us_input_open(&reader->input, options,
                       options->later_piece_count ? options->path : recording->name, error))
        return false;
    describe_files(recording, options);
    recording->big_endian = reader->input.magic.big_endian;
    recording->pipe_format = reader->input.magic.header_size == US_PIPE_HEADER_SIZE;
    if (reader->input.stream.stream)
        start_stream(reader);
    else if (!start_files(reader, &reader->dispatch.metadata, error))
        return false;
    return read_preamble(reader, error);
}

struct us_source *us_reader_open(const struct us_reader_options *options, struct us_error *error)
{
    struct reader *reader = calloc(1, sizeof *reader);
    if (!reader) {
        us_fail_memory(error);
        return NULL;
    }
    reader->source = (struct us_source){&reader->recording, next_record, close_reader};
    reader->recording.complete = true;
    reader->options = *options;
    reader->input.stream_fd = -1;
    reader->dispatch.metadata.recording = &reader->recording;
    if (start(reader, options, error))
        return &reader->source;
    close_reader(&reader->source);
    return NULL;
}
