#include "object/symbols/go.h"

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U

/* Offsets in a function's record. */
enum {
    FUNCTION_NAME = 4,
    FUNCTION_FILES = 20,
    FUNCTION_LINES = 24,
    FUNCTION_VALUE_COUNT = 28,
    FUNCTION_UNIT = 32
};
/* After a record come the offsets of its lists of values, then those of its data. */
enum { VALUES_OF_INLINING = 2, DATA_OF_INLINING = 3 };

/* Words of the runtime's module data. Later versions keep the base of function data further on. */
enum { MODULE_NAMES = 1, MODULE_TEXT = 22, MODULE_FIRST_BASE = 38, MODULE_WORDS = 56 };

struct layout {
    uint8_t record_size; /* its last byte counts the data */
    uint8_t call_size, call_name, call_site;
};

static const struct layout layout_1_18 = {40, 20, 12, 16}, layout_1_20 = {44, 16, 4, 8};

struct us_go_table {
    bool big_endian;
    uint8_t instruction_size;
    uint64_t text, function_count;
    struct us_bytes names, units, files, values, functions;
    const struct layout *layout;
    struct us_bytes data; /* of functions; empty when it was not found */
};

static struct us_bytes read_part(const struct us_elf *elf, struct us_cursor *header)
{
    struct us_cursor part = *header;
    us_cursor_seek(&part, us_elf_read_word(elf, header));
    return us_read_bytes(&part, us_cursor_left(&part));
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

static uint32_t extra_count(const struct us_go_table *table, uint64_t record, bool of_data)
{
    uint32_t last = word_at(table, table->functions, record + table->layout->record_size - 4);
    return !of_data            ? word_at(table, table->functions, record + FUNCTION_VALUE_COUNT)
           : table->big_endian ? last & 0xff
                               : last >> 24;
}

struct call {
    const char *name;
    uint32_t site; /* the offset of an instruction that has the caller's line */
};

/* Where a function's list of inlined calls is in the data; UINT32_MAX when it has none. */
static uint32_t calls_of(const struct us_go_table *table, uint64_t record)
{
    uint64_t values = extra_count(table, record, false);
    if (values <= VALUES_OF_INLINING || extra_count(table, record, true) <= DATA_OF_INLINING)
        return UINT32_MAX;
    return word_at(table, table->functions,
                   record + table->layout->record_size + (values + DATA_OF_INLINING) * 4);
}

static bool read_call(const struct us_go_table *table, uint32_t calls, uint32_t index,
                      struct call *call)
{
    uint64_t entry = calls + (uint64_t)index * table->layout->call_size;
    uint32_t name = word_at(table, table->data, entry + table->layout->call_name);
    *call = (struct call){us_string_at(table->names, name),
                          word_at(table, table->data, entry + table->layout->call_site)};
    return calls != UINT32_MAX && index != UINT32_MAX && call->name && name &&
           !table->names.data[name - 1];
}

/* No version says which word of the module data is the base: the right one makes sense. */
static bool data_makes_sense(const struct us_go_table *table)
{
    enum { TRIALS = 32 };
    size_t tried = 0;
    for (uint64_t i = 0; i < table->function_count && tried < TRIALS; i++) {
        uint32_t calls = calls_of(table, word_at(table, table->functions, i * 8 + 4));
        uint32_t size =
            word_at(table, table->functions, i * 8 + 8) - word_at(table, table->functions, i * 8);
        struct call call;
        if (calls != UINT32_MAX && (!read_call(table, calls, 0, &call) || call.site >= size))
            return false;
        tried += calls != UINT32_MAX;
    }
    return tried;
}

/* Relative relocations may be all that holds the pointers of a position-independent program. Calls
 * `visit` with the place and the addend of each, until it returns true. */
static bool any_relocation(const struct us_elf *binary,
                           bool (*visit)(void *context, uint64_t place, uint64_t addend),
                           void *context)
{
    for (size_t i = 0; i < binary->sections.count; i++) {
        const struct us_elf_section *section = &binary->sections.items[i];
        if (section->type != SHT_RELA || strstr(section->name, "plt"))
            continue;
        struct us_cursor cursor = us_cursor_over(section->bytes, binary->big_endian);
        while (us_cursor_left(&cursor)) {
            uint64_t place = us_elf_read_word(binary, &cursor);
            (void)us_elf_read_word(binary, &cursor);
            if (visit(context, place, us_elf_read_word(binary, &cursor)))
                return true;
        }
        break;
    }
    return false;
}

/* The module data starts with the addresses of the table and of its names. */
struct module {
    const struct us_elf *binary;
    uint64_t table, names;
    uint64_t address, words[MODULE_WORDS];
};

static bool relocate(void *context, uint64_t place, uint64_t addend)
{
    struct module *module = context;
    uint64_t index = (place - module->address) / (module->binary->is_64_bit ? 8 : 4);
    if (index < MODULE_WORDS && !module->words[index])
        module->words[index] = addend;
    return false;
}

static bool note_reference(void *context, uint64_t place, uint64_t addend)
{
    struct module *module = context;
    module->address = place;
    return addend == module->table;
}

static bool read_module(struct module *module)
{
    const struct us_elf *binary = module->binary;
    struct us_cursor cursor =
        us_cursor_over(us_elf_loaded(binary, module->address), binary->big_endian);
    for (size_t i = 0; i < MODULE_WORDS; i++)
        module->words[i] = us_elf_read_word(binary, &cursor);
    any_relocation(binary, relocate, module);
    return module->words[MODULE_NAMES] == module->names;
}

static bool find_module(struct module *module)
{
    const struct us_elf *binary = module->binary;
    const struct us_elf_section *section = us_elf_section(binary, ".go.module");
    section = section ? section : us_elf_section(binary, ".noptrdata");
    struct us_cursor cursor =
        us_cursor_over(section ? section->bytes : (struct us_bytes){0}, binary->big_endian);
    for (uint64_t before = 0; section && us_cursor_left(&cursor);) {
        module->address = section->address + cursor.offset - (binary->is_64_bit ? 8 : 4);
        uint64_t word = us_elf_read_word(binary, &cursor);
        if (before == module->table && word == module->names)
            return read_module(module);
        before = word;
    }
    return any_relocation(binary, note_reference, module) && read_module(module);
}

/* In recent versions the table does not say where the text starts, and C code may come before it.
 */
static void consult_module(struct us_go_table *table, const struct us_elf *binary,
                           const struct us_elf_section *section)
{
    struct module module = {.binary = binary,
                            .table = section->address,
                            .names = section->address + section->bytes.size - table->names.size};
    if (!find_module(&module))
        return;
    table->text = module.words[MODULE_TEXT];
    for (size_t i = MODULE_FIRST_BASE; i < MODULE_WORDS; i++) {
        table->data = us_elf_loaded(binary, module.words[i]);
        if (data_makes_sense(table))
            return;
    }
    table->data = (struct us_bytes){0};
}

struct us_go_table *us_go_open(const struct us_elf *binary, struct us_diagnostics *diagnostics)
{
    const struct us_elf_section *section = us_elf_section(binary, ".gopclntab");
    if (!section)
        section = us_elf_section(binary, ".data.rel.ro.gopclntab");
    if (!section)
        return NULL;
    struct us_cursor header = us_cursor_over(section->bytes, binary->big_endian);
    uint32_t magic = us_read_u32(&header);
    us_cursor_skip(&header, 2);
    struct us_go_table table = {binary->big_endian, .instruction_size = us_read_u8(&header),
                                .layout = magic == MAGIC_1_18 ? &layout_1_18 : &layout_1_20};
    us_cursor_skip(&header, 1); /* size of a pointer */
    table.function_count = us_elf_read_word(binary, &header);
    (void)us_elf_read_word(binary, &header); /* number of files */
    table.text = us_elf_read_word(binary, &header);
    table.names = read_part(binary, &header);
    table.units = read_part(binary, &header);
    table.files = read_part(binary, &header);
    table.values = read_part(binary, &header);
    table.functions = read_part(binary, &header);
    if (header.failed || (magic != MAGIC_1_18 && magic != MAGIC_1_20) ||
        table.function_count >= table.functions.size / 8)
        return NULL;
    consult_module(&table, binary, section);
    if (!table.text)
        return NULL;
    struct us_go_table *copy = malloc(sizeof *copy);
    if (copy)
        *copy = table;
    else
        us_no_memory(diagnostics);
    return copy;
}

static void find_line(const struct us_go_table *table, uint64_t record, uint64_t offset,
                      struct us_source_line *line)
{
    uint64_t file = value_at(table, record + FUNCTION_FILES, offset);
    file += word_at(table, table->functions, record + FUNCTION_UNIT);
    uint32_t number = value_at(table, record + FUNCTION_LINES, offset);
    if (number != UINT32_MAX &&
        (line->file = us_string_at(table->files, word_at(table, table->units, file * 4))))
        line->line = number;
}

size_t us_go_source(const struct us_go_table *table, uint64_t address, bool want_lines,
                    struct us_source_line lines[US_MAX_INLINE_DEPTH])
{
    struct us_function function;
    uint64_t record;
    if (!find_function(table, address, &function, &record))
        return 0;
    uint32_t calls = calls_of(table, record);
    uint64_t offset = address - function.start;
    uint64_t indexes = record + table->layout->record_size + (uint64_t)VALUES_OF_INLINING * 4;
    for (size_t count = 1;; count++) {
        struct call call;
        bool inlined = calls != UINT32_MAX && count < US_MAX_INLINE_DEPTH &&
                       read_call(table, calls, value_at(table, indexes, offset), &call);
        lines[count - 1] = (struct us_source_line){.function = inlined ? call.name : function.name};
        if (want_lines)
            find_line(table, record, offset, &lines[count - 1]);
        if (!inlined)
            return count;
        offset = call.site;
    }
}
