#include "session/parts.h"

#include "perfdata/read/reader.h"
#include "session/keep_binaries.h"
#include "sys/clock.h"
#include "sys/sink.h"

#include <inttypes.h>
#include <stdio.h>

enum { DEFAULT_WINDOW_BYTES = 256 << 20, WINDOW_ZSTD_LEVEL = 1 };

static const struct us_warnings *warnings(const struct us_parts *parts)
{
    return &parts->options->session.live.warnings;
}

static uint64_t window_bytes(const struct us_record_options *options)
{
    return options->max_bytes ? options->max_bytes : DEFAULT_WINDOW_BYTES;
}

/* Under a cap, a part leaves room for those before it. */
static uint64_t part_limit(const struct us_record_options *options)
{
    const struct us_rotation *rotation = &options->rotation;
    if (rotation->keep)
        return window_bytes(options) / US_SEGMENTS_IN_A_WINDOW;
    uint64_t cap = !options->max_bytes ? UINT64_MAX : options->max_bytes / (rotation->on ? 2 : 1);
    return rotation->bytes && rotation->bytes < cap ? rotation->bytes : cap;
}

static bool open_part(struct us_parts *parts, struct us_error *error)
{
    const struct us_record_options *options = parts->options;
    struct us_writer_options writer = {.name = "to memory", .zstd_level = WINDOW_ZSTD_LEVEL};
    if (options->rotation.keep) {
        if ((writer.fd = us_flight_begin_segment(&parts->flight, error)) < 0)
            return false;
    } else {
        struct us_record_file *file = &parts->file;
        if (!us_record_file_create(file, parts->path, parts->patience, error))
            return false;
        if (options->rotation.on && !file->path)
            return us_fail(error, US_ERROR_USAGE, "%s is not a file, so it cannot be rotated",
                           file->name);
        writer = (struct us_writer_options){.fd = file->descriptor,
                                            .name = file->name,
                                            .pipe_format = !file->path,
                                            .zstd_level = options->zstd_level};
        if (!file->path)
            writer.patience = parts->patience;
    }
    parts->samples = 0;
    us_roster_start_file(&parts->recall.roster);
    return us_step_writer_open(&parts->out, writer, error);
}

/* So that a wrong path shows now, and not when the window is needed. */
static bool can_write_window(struct us_parts *parts, struct us_error *error)
{
    if (!strcmp(parts->path, "-"))
        return us_fail(error, US_ERROR_USAGE, "a window is written to a file, not to a pipe");
    char *name = us_rotated_files_name(&parts->rotated, (uint64_t)us_clock(CLOCK_REALTIME));
    struct us_sink sink;
    bool can = name ? us_sink_open(&sink, name, error) : us_fail_memory(error);
    if (can)
        us_sink_discard(&sink);
    free(name);
    return can;
}

bool us_parts_open(struct us_parts *parts, const struct us_record_options *options,
                   struct us_record_status *status, struct us_step_writer out,
                   struct us_patience patience, struct us_error *error)
{
    const char *path = us_record_path(options);
    *parts = (struct us_parts){.options = options,
                               .status = status,
                               .path = path,
                               .patience = patience,
                               .out = out,
                               .rotated = {.path = path,
                                           .max_files = options->rotation.max_files,
                                           .max_bytes = options->max_bytes},
                               .limit = part_limit(options)};
    return (!options->rotation.keep || can_write_window(parts, error)) && open_part(parts, error);
}

/* The file that a killed recorder was writing tells how things ended, so it joins its others. */
static bool adopt_earlier_file(struct us_parts *parts, uint64_t written, struct us_error *error)
{
    char *name = us_rotated_files_name(&(struct us_rotated_files){.path = parts->path}, written);
    bool ok =
        name ? us_record_file_keep_earlier_as(&parts->file, name, error) : us_fail_memory(error);
    free(name);
    return ok;
}

bool us_parts_confirm(struct us_parts *parts, struct us_error *error)
{
    struct us_error ignored;
    struct us_reader_options reading = {.path = parts->file.old_path};
    struct us_source *earlier = reading.path ? us_reader_open(&reading, &ignored) : NULL;
    bool ok =
        earlier && parts->options->rotation.on && !earlier->recording->complete
            ? adopt_earlier_file(parts, earlier->recording->written, error)
            : us_record_file_confirm(
                  &parts->file, earlier && us_recording_is_false_start(earlier->recording), error);
    if (earlier)
        earlier->close(earlier);
    return ok;
}

void us_parts_undo(struct us_parts *parts)
{
    us_step_writer_close(&parts->out);
    us_record_file_undo(&parts->file);
}

bool us_parts_write(struct us_parts *parts, const struct us_step *step, struct us_error *error)
{
    parts->samples += step->sample || us_record_lost(step->record);
    return parts->options->rotation.on ? us_recall_write(&parts->recall, &parts->out, step, error)
                                       : us_step_writer_write(&parts->out, step, error);
}

bool us_parts_checkpoint(struct us_parts *parts, struct us_error *error)
{
    if (parts->options->rotation.keep)
        return true;
    struct us_writer *writer = parts->out.writer;
    us_rotated_files_prune(&parts->rotated, us_writer_size(writer) + us_writer_pending(writer));
    return us_writer_checkpoint(writer, error);
}

/* A compressed part shows its size only once it is written. */
bool us_parts_check_full(struct us_parts *parts, bool *full, struct us_error *error)
{
    struct us_writer *writer = parts->out.writer;
    uint64_t limit = parts->limit;
    *full = parts->samples && us_writer_size(writer) + us_writer_pending(writer) >= limit;
    if (*full && !us_writer_checkpoint(writer, error))
        return false;
    *full = *full && us_writer_size(writer) >= limit - limit / 64;
    return true;
}

void us_parts_refresh_status(const struct us_parts *parts)
{
    parts->status->bytes = parts->earlier_bytes;
    if (parts->out.writer && !parts->options->rotation.keep)
        parts->status->bytes += us_writer_size(parts->out.writer);
    parts->status->dumps = parts->out.dumps;
}

/* When this returns, the binaries that the part needs have been saved. */
static bool finish_part(struct us_parts *parts, uint64_t *size, struct us_error *error)
{
    if (!us_step_writer_finish(&parts->out, error))
        return false;
    *size = us_writer_size(parts->out.writer);
    us_step_writer_close(&parts->out);
    return true;
}

static bool add_file(struct us_parts *parts, char *path, uint64_t size, struct us_error *error)
{
    const struct us_record_options *options = parts->options;
    parts->earlier_bytes += size;
    parts->status->files++;
    snprintf(parts->status->last_file, sizeof parts->status->last_file, "%s", path);
    if (options->finished_file)
        options->finished_file(options->session.context, path);
    if (!us_rotated_files_add(&parts->rotated, path, size))
        return us_fail_memory(error);
    us_rotated_files_prune(&parts->rotated, 0);
    return true;
}

static bool rotate_file(struct us_parts *parts, struct us_error *error)
{
    uint64_t size;
    if (!finish_part(parts, &size, error))
        return false;
    char *name = us_rotated_files_name(&parts->rotated, (uint64_t)us_clock(CLOCK_REALTIME));
    if (name ? us_record_file_move(&parts->file, name, error) : us_fail_memory(error))
        return add_file(parts, name, size, error) && us_record_file_close(&parts->file, error);
    free(name);
    return false;
}

static uint64_t window_start(const struct us_parts *parts, uint64_t time)
{
    uint64_t keep = parts->options->rotation.keep;
    return time > keep ? time - keep : 0;
}

static bool end_segment(struct us_parts *parts, uint64_t time, struct us_error *error)
{
    uint64_t size, most = window_bytes(parts->options);
    if (!finish_part(parts, &size, error))
        return false;
    us_flight_end_segment(&parts->flight, time, size);
    if (us_flight_forget(&parts->flight, window_start(parts, time), size > most ? size : most) &&
        !parts->window_was_cut) {
        parts->window_was_cut = true;
        us_warn(warnings(parts),
                "less is held than --keep asks for, as more than %" PRIu64
                " bytes would be needed; raise --max-size or lower the rate",
                most);
    }
    return true;
}

/* What is written is forgotten, so that no sample is in two files. */
static bool write_window(struct us_parts *parts, uint64_t time, struct us_error *error)
{
    uint64_t size;
    char *name = us_rotated_files_name(&parts->rotated, (uint64_t)us_clock(CLOCK_REALTIME));
    if (!name)
        return us_fail_memory(error);
    if (!us_flight_write(&parts->flight, window_start(parts, time), name,
                         parts->options->zstd_level, &size, error)) {
        free(name);
        return false;
    }
    us_flight_free(&parts->flight);
    const char *cache = us_store_options(us_pipeline_store(parts->out.pipeline))->buildid_dir;
    if (parts->out.copies && cache && !us_keep_binaries_of(name, cache, error))
        us_warn(warnings(parts), "%s", error->message);
    return add_file(parts, name, size, error);
}

bool us_parts_switch(struct us_parts *parts, uint64_t time, bool wants_file, struct us_error *error)
{
    bool keeps = parts->options->rotation.keep;
    if (!(keeps ? end_segment(parts, time, error) : rotate_file(parts, error)))
        return false;
    if (keeps && wants_file && !write_window(parts, time, error))
        us_warn(warnings(parts), "%s; the samples are still held", error->message);
    /* The last file is gone from the path, so anything there now is another's. */
    return open_part(parts, error) && us_record_file_confirm(&parts->file, false, error);
}

bool us_parts_finish(struct us_parts *parts, uint64_t time, struct us_error *error)
{
    const struct us_rotation *rotation = &parts->options->rotation;
    if (!rotation->on)
        return us_step_writer_finish(&parts->out, error) &&
               us_record_file_check(&parts->file, error);
    if (parts->status->files && !parts->samples && parts->flight.segments.count < 2) {
        us_parts_undo(parts);
        return true;
    }
    return rotation->keep ? end_segment(parts, time, error) && write_window(parts, time, error)
                          : rotate_file(parts, error);
}

bool us_parts_close(struct us_parts *parts, struct us_error *error)
{
    us_step_writer_close(&parts->out);
    parts->status->copied_files = parts->out.copying.files;
    parts->status->copied_bytes = parts->out.copying.bytes;
    us_flight_free(&parts->flight);
    us_rotated_files_free(&parts->rotated);
    us_recall_free(&parts->recall);
    return us_record_file_close(&parts->file, error);
}
