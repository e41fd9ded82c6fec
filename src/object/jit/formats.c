#include "object/jit/formats.h"

#include "base/text_lines.h"

void us_read_jit_map(struct us_jit_table *table, struct us_bytes bytes, const char *name,
                     struct us_diagnostics *diagnostics)
{
    size_t unreadable = 0;
    struct us_cursor cursor = us_cursor_over(bytes, false);
    for (struct us_text line; us_text_line(&cursor, &line);) {
        struct us_named_code code = {0};
        if (!us_text_hex(&line, &code.start) || !us_text_hex(&line, &code.size)) {
            /* A JIT that is still running, or was killed, leaves half a line. */
            unreadable += us_cursor_left(&cursor) || bytes.data[bytes.size - 1] == '\n';
            continue;
        }
        code.name = us_arena_string(&table->names, line.at, (size_t)(line.end - line.at));
        if (!code.name || !us_code_history_add(&table->history, code)) {
            us_no_memory(diagnostics);
            return;
        }
    }
    if (unreadable)
        us_warn(&diagnostics->warnings, "%s: skipped %zu lines that are not START SIZE NAME in hex",
                name, unreadable);
}

enum { DUMP_MAGIC = 0x4a695444, HARDWARE_TIME = 1, RECORD_HEADER = 16, MAX_PADDING = 8 };
enum { CODE_LOAD, CODE_MOVE, CODE_DEBUG_INFO };

/* V8 signs the header's padding, and shifts its line addresses to suit the ELF files that
 * `perf inject` makes. */
#define V8_PADDING 0xdeadbeefU
enum { V8_LINE_SHIFT = 0x40 };

struct dump {
    struct us_jit_table *table;
    struct us_map versions; /* by the dump's code index */
    uint64_t line_shift;
    uint64_t lines_address; /* of the code whose lines came last, ahead of it */
    uint32_t first_line, line_count;
    uint32_t first_version;
    bool reuses_addresses, has_bad_lines;
};

static bool add_code(struct dump *dump, struct us_named_code code, uint64_t index)
{
    struct us_code_history *history = &dump->table->history;
    dump->reuses_addresses =
        dump->reuses_addresses ||
        us_code_history_version(history, code.start, UINT64_MAX) >= dump->first_version;
    size_t count = history->codes.count;
    uint32_t *version = us_map_at(&dump->versions, index, 0);
    if (!version || !us_code_history_add(history, code))
        return false;
    if (history->codes.count > count)
        *version = (uint32_t)history->codes.count;
    return true;
}

static bool read_load(struct dump *dump, struct us_cursor *record, uint64_t time)
{
    us_cursor_skip(record, 16); /* pid, tid, vma */
    struct us_named_code code = {.start = us_read_u64(record), .time = time};
    code.size = us_read_u64(record);
    uint64_t index = us_read_u64(record);
    code.name = us_read_string(record);
    if (dump->lines_address == code.start) {
        code.first_line = dump->first_line;
        code.line_count = dump->line_count;
    }
    dump->line_count = 0;
    return record->failed || add_code(dump, code, index);
}

static bool read_move(struct dump *dump, struct us_cursor *record, uint64_t time)
{
    us_cursor_skip(record, 24); /* pid, tid, vma, old address */
    uint64_t start = us_read_u64(record), size = us_read_u64(record), index = us_read_u64(record);
    const struct us_named_code *old =
        us_code_history_code(&dump->table->history, us_map_get(&dump->versions, index, 0));
    return record->failed || !old ||
           add_code(dump,
                    (struct us_named_code){start, size, time, old->name, old->first_line,
                                           old->line_count},
                    index);
}

static bool read_lines(struct dump *dump, struct us_cursor *record)
{
    struct us_jit_table *table = dump->table;
    dump->lines_address = us_read_u64(record);
    dump->first_line = (uint32_t)table->lines.count;
    const char *previous = NULL;
    for (uint64_t left = us_read_u64(record); left && table->lines.count < UINT32_MAX; left--) {
        struct us_jit_line line;
        line.offset = (uint32_t)(us_read_u64(record) - dump->lines_address - dump->line_shift);
        line.line = us_read_u32(record);
        us_cursor_skip(record, 4); /* discriminator */
        line.file = us_read_string(record);
        if (record->failed)
            break;
        previous = line.file = strcmp(line.file, "\xff") != 0 ? line.file : previous;
        if (!us_vec_push(&table->lines, line))
            return false;
    }
    /* Some releases of V8 write stray bytes for file names, and the entries then fall out of step.
     */
    if (record->failed || us_cursor_left(record) > MAX_PADDING) {
        table->lines.count = dump->first_line;
        dump->has_bad_lines = true;
    }
    dump->line_count = (uint32_t)table->lines.count - dump->first_line;
    return true;
}

/* Returns the offset of a damaged record, or zero. A record cut short is only the file's end. */
static size_t read_records(struct dump *dump, struct us_cursor *cursor, bool timed,
                           struct us_diagnostics *diagnostics)
{
    while (us_cursor_left(cursor) >= RECORD_HEADER) {
        size_t offset = cursor->offset;
        uint32_t type = us_read_u32(cursor), size = us_read_u32(cursor);
        uint64_t time = us_read_u64(cursor);
        if (size < RECORD_HEADER)
            return offset;
        struct us_cursor record =
            us_cursor_over(us_read_bytes(cursor, size - RECORD_HEADER), cursor->big_endian);
        if (cursor->failed)
            break;
        if ((type == CODE_LOAD && !read_load(dump, &record, timed ? time : 0)) ||
            (type == CODE_MOVE && !read_move(dump, &record, timed ? time : 0)) ||
            (type == CODE_DEBUG_INFO && !read_lines(dump, &record)))
            return us_no_memory(diagnostics);
    }
    return 0;
}

void us_read_jitdump(struct us_jit_table *table, struct us_bytes bytes, bool timed,
                     const char *name, struct us_diagnostics *diagnostics)
{
    struct us_cursor cursor = us_cursor_over(bytes, false);
    uint32_t magic = us_read_u32(&cursor);
    cursor.big_endian = magic != DUMP_MAGIC;
    us_cursor_skip(&cursor, 4); /* version */
    uint32_t header_size = us_read_u32(&cursor);
    us_cursor_skip(&cursor, 4); /* machine */
    uint32_t padding = us_read_u32(&cursor);
    us_cursor_skip(&cursor, 12); /* pid, time */
    timed &= !(us_read_u64(&cursor) & HARDWARE_TIME);
    us_cursor_skip(&cursor, (uint64_t)header_size - cursor.offset);
    if (cursor.failed || (magic != DUMP_MAGIC && magic != __builtin_bswap32(DUMP_MAGIC))) {
        us_warn(&diagnostics->warnings, "%s is not a jitdump", name);
        return;
    }
    struct dump dump = {.table = table,
                        .line_shift = padding == V8_PADDING ? V8_LINE_SHIFT : 0,
                        .first_version = (uint32_t)table->history.codes.count + 1};
    size_t damage = read_records(&dump, &cursor, timed, diagnostics);
    us_map_free(&dump.versions);
    if (damage)
        us_warn(&diagnostics->warnings, "%s is damaged at offset %zu; later code has no names",
                name, damage);
    if (dump.has_bad_lines)
        us_warn(&diagnostics->warnings, "%s has garbled line tables; that code has no source lines",
                name);
    if (dump.reuses_addresses && !timed)
        us_warn(&diagnostics->warnings,
                "%s reuses addresses and is on another clock, so some names may be of later code; "
                "record with -k mono",
                name);
}

const struct us_jit_line *us_jit_table_line(const struct us_jit_table *table,
                                            const struct us_named_code *code, uint64_t address)
{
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

void us_jit_table_free(struct us_jit_table *table)
{
    us_code_history_free(&table->history);
    us_vec_free(&table->lines);
    us_arena_free(&table->names);
}
