/* A unit's line table. */
#include "dwarf/reader.h"

/* The file of a row that ends a sequence. */
#define NO_CODE UINT32_MAX

struct program {
    struct us_unit *unit;
    struct us_cursor cursor;
    struct us_encoding encoding;
    uint8_t instruction_size, line_range, opcode_base;
    int8_t line_base;
    struct us_bytes operand_counts;

    uint64_t address;
    uint32_t file, line;
    size_t sequence; /* its first row */
    bool discarded;
};

static bool add_name(struct us_line_table *table, bool is_file, struct us_source_file name)
{
    return is_file ? us_vec_push(&table->files, name) : us_vec_push(&table->folders, name.name);
}

/* Before version 5, number zero stands for the unit's own folder, and for no file. */
static bool read_old_names(struct program *program, bool is_file)
{
    struct us_cursor *cursor = &program->cursor;
    struct us_source_file name = {0};
    while (add_name(&program->unit->lines, is_file, name)) {
        name.name = us_read_string(cursor);
        if (!name.name[0])
            return true;
        if (is_file) {
            name.folder = us_read_uleb(cursor);
            (void)us_read_uleb(cursor); /* time */
            (void)us_read_uleb(cursor); /* size */
        }
    }
    return false;
}

static bool read_names(struct program *program, bool is_file)
{
    if (program->encoding.version < 5)
        return read_old_names(program, is_file);
    struct us_cursor *cursor = &program->cursor;
    struct {
        uint64_t content, form;
    } fields[UINT8_MAX];
    uint8_t field_count = us_read_u8(cursor);
    for (size_t i = 0; i < field_count; i++) {
        fields[i].content = us_read_uleb(cursor);
        fields[i].form = us_read_uleb(cursor);
    }
    uint64_t count = us_read_uleb(cursor);
    if (count > us_cursor_left(cursor))
        us_cursor_fail(cursor);
    for (; count && !cursor->failed; count--) {
        struct us_source_file name = {0};
        for (size_t i = 0; i < field_count; i++) {
            if (fields[i].content == DW_LNCT_MD5 && fields[i].form == DW_FORM_data16) {
                name.md5 = us_read_bytes(cursor, 16);
                continue;
            }
            struct us_value value = us_form_read(program->encoding, cursor, fields[i].form);
            if (fields[i].content == DW_LNCT_path)
                name.name = us_value_string(program->unit, value, US_DEBUG_LINE);
            else if (fields[i].content == DW_LNCT_directory_index)
                name.folder = value.number;
        }
        if (!add_name(&program->unit->lines, is_file, name))
            return false;
    }
    return true;
}

/* This and the functions below return false when memory runs out; damage fails the cursor. */
static bool read_header(struct program *program)
{
    struct us_cursor *cursor = &program->cursor;
    program->encoding = program->unit->encoding;
    program->encoding.offset_size = us_dwarf_enter(cursor);
    uint16_t version = us_read_u16(cursor);
    program->encoding.version = (uint8_t)version;
    us_cursor_skip(cursor, version == 5 ? 2 : 0); /* sizes of an address and a segment */
    uint64_t length = us_read_sized(cursor, program->encoding.offset_size);
    uint64_t start = cursor->offset + length;
    program->instruction_size = us_read_u8(cursor);
    us_cursor_skip(cursor, version >= 4 ? 2 : 1); /* operations in an instruction, is_stmt */
    program->line_base = (int8_t)us_read_u8(cursor);
    program->line_range = us_read_u8(cursor);
    program->opcode_base = us_read_u8(cursor);
    program->operand_counts = us_read_bytes(cursor, (uint64_t)program->opcode_base - 1);
    if (version < 2 || version > 5 || !program->line_range ||
        !us_dwarf_spend(program->unit->file->dwarf, us_cursor_left(cursor)))
        us_cursor_fail(cursor);
    bool read =
        program->unit->files_loaded || (read_names(program, false) && read_names(program, true));
    program->unit->files_loaded = true;
    us_cursor_seek(cursor, start);
    return read;
}

/* Of several rows at one address the last counts, and a row that changes nothing is left out. */
static bool add_row(struct program *program, uint32_t file)
{
    us_ranges *rows = &program->unit->lines.rows;
    if (program->discarded)
        return true;
    if (rows->count > program->sequence && rows->items[rows->count - 1].start == program->address)
        rows->count--;
    if (rows->count > program->sequence ? rows->items[rows->count - 1].item == file &&
                                              rows->items[rows->count - 1].size == program->line
                                        : file == NO_CODE)
        return true;
    return us_vec_push(rows, (struct us_range){program->address, program->line, file});
}

static void start_sequence(struct program *program)
{
    program->address = 0;
    program->file = program->line = 1;
    program->sequence = program->unit->lines.rows.count;
    program->discarded = false;
}

static bool run_extended(struct program *program)
{
    struct us_cursor *cursor = &program->cursor;
    struct us_cursor operation =
        us_cursor_over(us_read_bytes(cursor, us_read_uleb(cursor)), cursor->big_endian);
    uint8_t opcode = us_read_u8(&operation);
    if (opcode == DW_LNE_set_address) {
        unsigned size = (unsigned)us_cursor_left(&operation);
        program->address = us_read_sized(&operation, size);
        program->discarded = us_is_discarded(program->address, size);
    } else if (opcode == DW_LNE_end_sequence) {
        if (!add_row(program, NO_CODE))
            return false;
        start_sequence(program);
    }
    return true;
}

static void advance(struct program *program, uint64_t instructions)
{
    program->address += instructions * program->instruction_size;
}

static bool run_operation(struct program *program)
{
    struct us_cursor *cursor = &program->cursor;
    unsigned opcode = us_read_u8(cursor);
    if (opcode >= program->opcode_base) {
        opcode -= program->opcode_base;
        advance(program, opcode / program->line_range);
        program->line += (uint32_t)(program->line_base + (int)(opcode % program->line_range));
        return add_row(program, program->file);
    }
    switch (opcode) {
    case 0:
        return run_extended(program);
    case DW_LNS_copy:
        return add_row(program, program->file);
    case DW_LNS_advance_pc:
        advance(program, us_read_uleb(cursor));
        break;
    case DW_LNS_advance_line:
        program->line += (uint32_t)us_read_sleb(cursor);
        break;
    case DW_LNS_set_file:
        program->file = (uint32_t)us_read_uleb(cursor);
        break;
    case DW_LNS_const_add_pc:
        advance(program, (255U - program->opcode_base) / program->line_range);
        break;
    case DW_LNS_fixed_advance_pc:
        program->address += us_read_u16(cursor);
        break;
    default:
        for (unsigned left = program->operand_counts.data[opcode - 1]; left; left--)
            (void)us_read_uleb(cursor);
    }
    return true;
}

static const struct us_line_table *table_of(struct us_unit *unit, bool with_rows)
{
    if (unit->lines_loaded || (unit->files_loaded && !with_rows) ||
        !us_entry_has(&unit->root, US_AT_STMT_LIST))
        return &unit->lines;
    unit->lines_loaded = with_rows;
    uint64_t offset = unit->root.values[US_AT_STMT_LIST].number;
    struct program program = {unit, .cursor = us_debug_cursor(unit->file, US_DEBUG_LINE, offset)};
    start_sequence(&program);
    bool has_memory = read_header(&program);
    while (with_rows && has_memory && us_cursor_left(&program.cursor))
        has_memory = run_operation(&program);
    unit->lines.rows.count = program.sequence; /* one without an end would cover all above it */
    if (!us_ranges_sort(&unit->lines.rows) || !has_memory)
        us_no_memory(unit->file->dwarf->diagnostics);
    else if (program.cursor.failed)
        us_dwarf_damaged(unit->file->dwarf);
    return &unit->lines;
}

static const char *join(struct us_dwarf *dwarf, const char *folder, const char *name)
{
    char path[PATH_MAX];
    if (!name || name[0] == '/' || !folder || !folder[0] ||
        !us_path(path, "%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", name))
        return name;
    const char *copy = us_arena_string(&dwarf->arena, path, strlen(path));
    if (!copy)
        us_no_memory(dwarf->diagnostics);
    return copy;
}

const char *us_unit_file(struct us_unit *unit, uint64_t number)
{
    const struct us_line_table *table = table_of(unit, false);
    if (number >= table->files.count)
        return NULL;
    struct us_source_file *file = &table->files.items[number];
    if (file->path || !file->name)
        return file->path;
    struct us_dwarf *dwarf = unit->file->dwarf;
    const char *folder =
        file->folder < table->folders.count ? table->folders.items[file->folder] : NULL;
    file->path = join(dwarf, folder, file->name);
    /* Folder zero is the unit's own; the others start from there. */
    if (file->folder || !folder)
        file->path = join(dwarf, us_entry_string(unit, &unit->root, US_AT_COMP_DIR), file->path);
    return file->path;
}

struct us_bytes us_unit_checksum(struct us_unit *unit, const char *path)
{
    const struct us_line_table *table = table_of(unit, false);
    for (size_t i = 0; i < table->files.count; i++) {
        const char *other = table->files.items[i].md5.size ? us_unit_file(unit, i) : NULL;
        if (other && strcmp(other, path) == 0)
            return table->files.items[i].md5;
    }
    return (struct us_bytes){0};
}

bool us_unit_line(struct us_unit *unit, uint64_t address, struct us_source_line *line)
{
    const us_ranges *rows = &table_of(unit, true)->rows;
    size_t count = us_ranges_upto(rows, address);
    if (!count)
        return false;
    /* One sequence may end just where another starts. */
    const struct us_range *row = &rows->items[count - 1];
    if (row->item == NO_CODE && count > 1 && row[-1].start == row->start)
        row--;
    if (row->item == NO_CODE)
        return false;
    line->file = us_unit_file(unit, row->item);
    line->line = row->size;
    return true;
}
