#include "object/jit/formats.h"

#include "base/text_lines.h"

static bool ends_line(uint8_t character)
{
    return character == '\n' || character == '\r';
}

void us_read_jit_map(struct us_jit_table *table, struct us_jit_reader *reader,
                     struct us_bytes bytes, struct us_diagnostics *diagnostics)
{
    while (reader->growing && bytes.size && !ends_line(bytes.data[bytes.size - 1]))
        bytes.size--;
    size_t unreadable = 0;
    struct us_cursor cursor = us_cursor_over(bytes, false);
    us_cursor_seek(&cursor, reader->offset);
    reader->offset = bytes.size;
    for (struct us_text line; us_text_line(&cursor, &line);) {
        struct us_named_code code = {.time = reader->time};
        if (!us_text_hex(&line, &code.start) || !us_text_hex(&line, &code.size)) {
            /* A JIT that is still running, or was killed, leaves half a line. */
            unreadable += us_cursor_left(&cursor) || ends_line(bytes.data[bytes.size - 1]);
            continue;
        }
        code.name = us_arena_string(&table->names, line.at, (size_t)(line.end - line.at));
        if (!code.name || !us_code_history_add(&table->history, code)) {
            us_no_memory(diagnostics);
            return;
        }
    }
    if (unreadable && !reader->growing)
        us_warn(&diagnostics->warnings, "%s: skipped %zu lines that are not START SIZE NAME in hex",
                reader->name, unreadable);
}

enum { DUMP_MAGIC = 0x4a695444, HARDWARE_TIME = 1 };
enum { DUMP_HEADER = 40, RECORD_HEADER = 16, MAX_PADDING = 8 };
enum { CODE_LOAD, CODE_MOVE, CODE_DEBUG_INFO, CODE_CLOSE, CODE_UNWINDING_INFO };

/* V8 and LLVM add this to the addresses of lines, to suit the ELF files that `perf inject` makes;
 * perf's JVMTI agent does not. Only V8 signs its dumps, in the header's padding. */
enum { LINE_SHIFT = 0x40 };
#define V8_PADDING 0xdeadbeefU

struct dump {
    struct us_jit_table *table;
    struct us_jit_reader *reader;
};

static bool add_code(struct dump dump, struct us_named_code code, uint64_t index)
{
    struct us_code_history *history = &dump.table->history;
    struct us_jit_reader *reader = dump.reader;
    reader->reuses_addresses =
        reader->reuses_addresses ||
        us_code_history_version(history, code.start, UINT64_MAX) >= reader->first_version;
    size_t count = history->codes.count;
    uint32_t *version = us_map_at(&reader->versions, index, 0);
    if (!version || !us_code_history_add(history, code))
        return false;
    if (history->codes.count > count)
        *version = (uint32_t)history->codes.count;
    return true;
}

/* Shifted lines start at LINE_SHIFT or just after the prologue, and never before. */
static void judge_shift(struct us_jit_table *table, const struct us_named_code *code)
{
    const struct us_jit_line *first = &table->lines.items[code->first_line];
    table->has_unshifted_line |= first->offset < LINE_SHIFT;
    table->has_shifted_line |=
        first->offset == LINE_SHIFT || first[code->line_count - 1].offset > code->size;
}

static bool read_load(struct dump dump, struct us_cursor *record, uint64_t time)
{
    struct us_jit_reader *reader = dump.reader;
    us_cursor_skip(record, 16); /* pid, tid, vma */
    struct us_named_code code = {
        .start = us_read_u64(record), .time = time, .frames = reader->frames};
    code.size = us_read_u64(record);
    uint64_t index = us_read_u64(record);
    const char *name = us_read_string(record);
    if (reader->lines_address == code.start && reader->line_count) {
        code.first_line = reader->first_line;
        code.line_count = reader->line_count;
        if (!reader->is_v8)
            judge_shift(dump.table, &code);
    }
    reader->line_count = reader->frames = 0;
    return record->failed ||
           ((code.name = us_arena_string(&dump.table->names, name, strlen(name))) &&
            add_code(dump, code, index));
}

static bool read_move(struct dump dump, struct us_cursor *record, uint64_t time)
{
    us_cursor_skip(record, 24); /* pid, tid, vma, old address */
    uint64_t start = us_read_u64(record), size = us_read_u64(record), index = us_read_u64(record);
    const struct us_named_code *old =
        us_code_history_code(&dump.table->history, us_map_get(&dump.reader->versions, index, 0));
    return record->failed || !old ||
           add_code(dump,
                    (struct us_named_code){start, size, time, old->name, old->first_line,
                                           old->line_count, old->frames},
                    index);
}

static bool read_lines(struct dump dump, struct us_cursor *record)
{
    struct us_jit_table *table = dump.table;
    struct us_jit_reader *reader = dump.reader;
    reader->lines_address = us_read_u64(record);
    reader->first_line = (uint32_t)table->lines.count;
    uint64_t origin = reader->lines_address + (reader->is_v8 ? LINE_SHIFT : 0);
    struct us_jit_line line = {0};
    for (uint64_t left = us_read_u64(record); left && table->lines.count < UINT32_MAX; left--) {
        line.offset = (uint32_t)(us_read_u64(record) - origin);
        line.line = us_read_u32(record);
        us_cursor_skip(record, 4); /* discriminator */
        const char *file = us_read_string(record);
        if (record->failed)
            break;
        bool repeats = !strcmp(file, "\xff") || (line.file && !strcmp(file, line.file));
        if ((!repeats && !(line.file = us_arena_string(&table->names, file, strlen(file)))) ||
            !us_vec_push(&table->lines, line))
            return false;
    }
    /* Some releases of V8 write stray bytes for file names, and the entries fall out of step. */
    if (record->failed || us_cursor_left(record) > MAX_PADDING) {
        table->lines.count = reader->first_line;
        reader->has_bad_lines = true;
    }
    reader->line_count = (uint32_t)table->lines.count - reader->first_line;
    return true;
}

static bool repeats_last_frames(const struct us_jit_table *table, struct us_bytes both)
{
    const struct us_jit_frames *last =
        table->frames.count ? &table->frames.items[table->frames.count - 1] : NULL;
    return last && last->eh_frame.size + last->header.size == both.size &&
           !memcmp(last->eh_frame.data, both.data, both.size);
}

/* Writers put .eh_frame first and its header after it, whatever the format's description says. */
static bool read_frames(struct dump dump, struct us_cursor *record)
{
    struct us_jit_table *table = dump.table;
    uint64_t size = us_read_u64(record), header_size = us_read_u64(record);
    us_cursor_skip(record, 8); /* the size that is mapped */
    struct us_bytes both = us_read_bytes(record, size);
    dump.reader->frames = 0;
    if (record->failed || header_size >= size || table->frames.count >= UINT32_MAX)
        return true;
    if (!repeats_last_frames(table, both)) {
        uint8_t *copy = us_arena_alloc(&table->names, both.size);
        size_t split = both.size - (size_t)header_size;
        if (!copy || !us_vec_push(&table->frames, (struct us_jit_frames){
                                                      {memcpy(copy, both.data, both.size), split},
                                                      {copy + split, both.size - split}}))
            return false;
    }
    dump.reader->frames = (uint32_t)table->frames.count;
    return true;
}

/* A record cut short is only the file's end. */
static void read_records(struct dump dump, struct us_cursor *cursor,
                         struct us_diagnostics *diagnostics)
{
    struct us_jit_reader *reader = dump.reader;
    for (; !reader->ended && us_cursor_left(cursor) >= RECORD_HEADER;
         reader->offset = cursor->offset) {
        uint32_t type = us_read_u32(cursor), size = us_read_u32(cursor);
        uint64_t time = us_read_u64(cursor);
        time = reader->timed ? time : 0;
        if (size < RECORD_HEADER) {
            if (!reader->growing)
                us_warn(&diagnostics->warnings,
                        "%s is damaged at offset %zu; later code has no names", reader->name,
                        reader->offset);
            return;
        }
        struct us_cursor record =
            us_cursor_over(us_read_bytes(cursor, size - RECORD_HEADER), cursor->big_endian);
        if (cursor->failed)
            return;
        if ((type == CODE_LOAD && !read_load(dump, &record, time)) ||
            (type == CODE_MOVE && !read_move(dump, &record, time)) ||
            (type == CODE_DEBUG_INFO && !read_lines(dump, &record)) ||
            (type == CODE_UNWINDING_INFO && !read_frames(dump, &record)))
            reader->ended = !us_no_memory(diagnostics);
    }
}

static bool read_dump_header(struct us_jit_reader *reader, struct us_bytes bytes)
{
    struct us_cursor cursor = us_cursor_over(bytes, false);
    uint32_t magic = us_read_u32(&cursor);
    reader->big_endian = cursor.big_endian = magic != DUMP_MAGIC;
    us_cursor_skip(&cursor, 4); /* version */
    uint32_t header_size = us_read_u32(&cursor);
    us_cursor_skip(&cursor, 4); /* machine */
    reader->is_v8 = us_read_u32(&cursor) == V8_PADDING;
    us_cursor_skip(&cursor, 12); /* pid, time */
    reader->timed &= !(us_read_u64(&cursor) & HARDWARE_TIME);
    us_cursor_skip(&cursor, (uint64_t)header_size - DUMP_HEADER);
    if (cursor.failed || (magic != DUMP_MAGIC && magic != __builtin_bswap32(DUMP_MAGIC)))
        return false;
    reader->offset = cursor.offset;
    return true;
}

void us_read_jitdump(struct us_jit_table *table, struct us_jit_reader *reader,
                     struct us_bytes bytes, struct us_diagnostics *diagnostics)
{
    const struct us_warnings *warnings =
        reader->growing ? &(struct us_warnings){0} : &diagnostics->warnings;
    if (!reader->offset) {
        reader->first_version = (uint32_t)table->history.codes.count + 1;
        if (!read_dump_header(reader, bytes)) {
            us_warn(warnings, "%s is not a jitdump", reader->name);
            return;
        }
    }
    struct us_cursor cursor = us_cursor_over(bytes, reader->big_endian);
    us_cursor_seek(&cursor, reader->offset);
    read_records((struct dump){table, reader}, &cursor, diagnostics);
    if (reader->has_bad_lines)
        us_warn(warnings, "%s has garbled line tables; that code has no source lines",
                reader->name);
    if (reader->reuses_addresses && !reader->timed)
        us_warn(warnings,
                "%s reuses addresses and is on another clock, so some names may be of later code; "
                "record with -k mono",
                reader->name);
}

void us_jit_reader_reset(struct us_jit_reader *reader)
{
    us_map_free(&reader->versions);
    *reader = (struct us_jit_reader){reader->name, reader->timed, .growing = reader->growing};
}

const struct us_jit_line *us_jit_table_line(const struct us_jit_table *table,
                                            const struct us_named_code *code, uint64_t address)
{
    address += table->has_shifted_line && !table->has_unshifted_line ? LINE_SHIFT : 0;
    size_t low = code->first_line, high = low + code->line_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (table->lines.items[middle].offset <= address - code->start)
            low = middle + 1;
        else
            high = middle;
    }
    return low > code->first_line ? &table->lines.items[low - 1] : NULL;
}

/* The tables are written as if they followed the code, as they do in `perf inject`'s files. */
struct us_generated_code us_jit_table_frames(const struct us_jit_table *table,
                                             const struct us_named_code *code)
{
    if (!code->frames)
        return (struct us_generated_code){0};
    const struct us_jit_frames *frames = &table->frames.items[code->frames - 1];
    uint64_t address = code->start + (code->size + 7) / 8 * 8;
    return (struct us_generated_code){
        .eh_frame = {address, frames->eh_frame},
        .eh_frame_hdr = {address + frames->eh_frame.size, frames->header}};
}

void us_jit_table_free(struct us_jit_table *table)
{
    us_code_history_free(&table->history);
    us_vec_free(&table->lines);
    us_vec_free(&table->frames);
    us_arena_free(&table->names);
}
