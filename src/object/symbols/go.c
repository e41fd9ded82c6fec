#include "object/symbols/go.h"

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U

/* Offsets in a function's record. */
enum { FUNCTION_NAME = 4, FUNCTION_FILES = 20, FUNCTION_LINES = 24, FUNCTION_UNIT = 32 };

struct us_go_table {
    bool big_endian;
    uint8_t instruction_size;
    uint64_t text, function_count;
    struct us_bytes names, units, files, values, functions;
};

static struct us_bytes read_part(const struct us_elf *elf, struct us_cursor *header)
{
    struct us_cursor part = *header;
    us_cursor_seek(&part, us_elf_read_word(elf, header));
    return us_read_bytes(&part, us_cursor_left(&part));
}

struct us_go_table *us_go_open(const struct us_elf *binary, struct us_diagnostics *diagnostics)
{
    const struct us_elf_section *section = us_elf_section(binary, ".gopclntab");
    const struct us_elf_section *text = us_elf_section(binary, ".text");
    if (!section)
        section = us_elf_section(binary, ".data.rel.ro.gopclntab");
    if (!section || !text)
        return NULL;
    struct us_cursor header = us_cursor_over(section->bytes, binary->big_endian);
    uint32_t magic = us_read_u32(&header);
    us_cursor_skip(&header, 2);
    struct us_go_table table = {binary->big_endian, .instruction_size = us_read_u8(&header)};
    us_cursor_skip(&header, 1); /* size of a pointer */
    table.function_count = us_elf_read_word(binary, &header);
    (void)us_elf_read_word(binary, &header); /* number of files */
    table.text = us_elf_read_word(binary, &header);
    if (!table.text) /* left to a relocation */
        table.text = text->address;
    table.names = read_part(binary, &header);
    table.units = read_part(binary, &header);
    table.files = read_part(binary, &header);
    table.values = read_part(binary, &header);
    table.functions = read_part(binary, &header);
    if (header.failed || (magic != MAGIC_1_18 && magic != MAGIC_1_20) ||
        table.function_count >= table.functions.size / 8)
        return NULL;
    struct us_go_table *copy = malloc(sizeof *copy);
    if (copy)
        *copy = table;
    else
        us_no_memory(diagnostics);
    return copy;
}

static uint32_t word_at(const struct us_go_table *table, struct us_bytes part, uint64_t offset)
{
    struct us_cursor cursor = us_cursor_over(part, table->big_endian);
    us_cursor_seek(&cursor, offset);
    uint32_t word = us_read_u32(&cursor);
    return cursor.failed ? UINT32_MAX : word;
}

/* The index is pairs of a start and a record's offset, and then the end of the last function. */
static bool find_function(const struct us_go_table *table, uint64_t address,
                          struct us_function *function, uint64_t *record)
{
    if (!table)
        return false;
    uint64_t low = 0, high = table->function_count + 1;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (word_at(table, table->functions, middle * 8) <= address - table->text)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low || low > table->function_count)
        return false;
    *record = word_at(table, table->functions, (low - 1) * 8 + 4);
    uint32_t start = word_at(table, table->functions, (low - 1) * 8);
    *function = (struct us_function){.start = table->text + start,
                                     .size = word_at(table, table->functions, low * 8) - start,
                                     .isa = US_ISA_PRIMARY};
    function->name =
        us_string_at(table->names, word_at(table, table->functions, *record + FUNCTION_NAME));
    return function->name;
}

bool us_go_function(const struct us_go_table *table, uint64_t address, struct us_function *function)
{
    uint64_t record;
    return find_function(table, address, function, &record);
}

/* A run-length list: a zigzag change of the value, then how many instructions have it. */
static uint32_t value_at(const struct us_go_table *table, uint64_t field, uint64_t offset)
{
    uint32_t start = word_at(table, table->functions, field), value = UINT32_MAX;
    struct us_cursor cursor = us_cursor_over(table->values, table->big_endian);
    us_cursor_seek(&cursor, start);
    for (uint64_t end = 0; start && !cursor.failed;) {
        uint32_t change = (uint32_t)us_read_uleb(&cursor);
        if (!change && end)
            break;
        value += change & 1 ? ~(change >> 1) : change >> 1;
        end += us_read_uleb(&cursor) * table->instruction_size;
        if (offset < end)
            return value;
    }
    return UINT32_MAX;
}

bool us_go_line(const struct us_go_table *table, uint64_t address, struct us_source_line *line)
{
    struct us_function function;
    uint64_t record;
    if (!find_function(table, address, &function, &record))
        return false;
    uint64_t file = value_at(table, record + FUNCTION_FILES, address - function.start);
    file += word_at(table, table->functions, record + FUNCTION_UNIT);
    *line = (struct us_source_line){
        function.name, us_string_at(table->files, word_at(table, table->units, file * 4)),
        value_at(table, record + FUNCTION_LINES, address - function.start)};
    return line->file && line->line != UINT32_MAX;
}
