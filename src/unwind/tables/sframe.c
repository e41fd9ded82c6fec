/* SFrame, versions 1 to 3: rows that give the CFA, the frame pointer and the return address. */
#include "unwind/sources.h"

enum { MAGIC = 0xdee2, FLAG_SORTED = 1, FLAG_START_FROM_FIELD = 4, ABI_S390X = 4 };

enum {
    FUNCTION_ADDRESS_TYPE = 0x0f,
    FUNCTION_REPEATS = 0x10, /* the rows describe one block of many, as in a PLT */
    FUNCTION_SIGNAL_FRAME = 0x80,
    FUNCTION_TYPE = 0x1f,
    TYPE_FLEXIBLE = 1,
    ROW_CFA_FROM_SP = 0x01,
    ROW_SIGNED_RETURN = 0x80,
    CONTROL_FROM_REGISTER = 1,
    CONTROL_LOAD = 2,
    CONTROL_REGISTER_SHIFT = 3,
};

/* Version 1 does not store the size of a repeated block; only x86-64's PLT entries use it. */
enum { VERSION_1_BLOCK_SIZE = 16 };

struct table {
    const struct us_arch *arch;
    uint64_t address;
    struct us_cursor bytes;
    unsigned version, flags, abi;
    int32_t fixed_fp, fixed_ra; /* offsets from the CFA that no row repeats; zero for none */
    uint32_t function_count;
    uint64_t functions, rows; /* offsets in the section */
};

struct function {
    uint64_t start;
    uint32_t size, row_count;
    unsigned info, type, block_size;
    struct us_cursor rows;
};

struct row {
    unsigned info, word_size;
    struct us_cursor words;
};

static unsigned descriptor_size(const struct table *table)
{
    return table->version == 1 ? 17 : table->version == 2 ? 20 : 16;
}

static bool read_table(const struct us_module *module, struct table *table)
{
    struct us_cursor cursor = us_cursor_over(module->sframe.bytes, module->arch->big_endian);
    *table = (struct table){module->arch, module->sframe.address, .bytes = cursor};
    if (us_read_u16(&cursor) != MAGIC)
        return false;
    table->version = us_read_u8(&cursor);
    table->flags = us_read_u8(&cursor);
    table->abi = us_read_u8(&cursor);
    table->fixed_fp = (int32_t)us_sign_extend(us_read_u8(&cursor), 8);
    table->fixed_ra = (int32_t)us_sign_extend(us_read_u8(&cursor), 8);
    unsigned auxiliary_size = us_read_u8(&cursor);
    table->function_count = us_read_u32(&cursor);
    us_cursor_skip(&cursor, 8); /* the number and the size of all rows */
    table->functions = us_read_u32(&cursor);
    table->rows = us_read_u32(&cursor);
    us_cursor_skip(&cursor, auxiliary_size);
    table->functions += cursor.offset;
    table->rows += cursor.offset;
    us_cursor_seek(&cursor,
                   table->functions + (uint64_t)table->function_count * descriptor_size(table));
    return !cursor.failed && table->version >= 1 && table->version <= 3 &&
           table->abi == module->arch->sframe_abi;
}

/* Reads a function's start and size, and returns a cursor at the rest of its descriptor. */
static struct us_cursor read_extent(const struct table *table, uint32_t index,
                                    struct function *function)
{
    struct us_cursor cursor = table->bytes;
    us_cursor_seek(&cursor, table->functions + (uint64_t)index * descriptor_size(table));
    function->start = table->address + (table->flags & FLAG_START_FROM_FIELD ? cursor.offset : 0);
    function->start += table->version == 3 ? us_read_u64(&cursor)
                                           : (uint64_t)us_sign_extend(us_read_u32(&cursor), 32);
    function->size = us_read_u32(&cursor);
    return cursor;
}

/* The only function that can hold `address`, in a table that has at least one. */
static uint32_t search(const struct table *table, uint64_t address)
{
    struct function function;
    uint32_t index = 0;
    if (table->flags & FLAG_SORTED) {
        for (uint32_t count = table->function_count; count > 1; count -= count / 2) {
            read_extent(table, index + count / 2, &function);
            if (function.start <= address)
                index += count / 2;
        }
        return index;
    }
    for (; index < table->function_count - 1; index++) {
        read_extent(table, index, &function);
        if (address - function.start < function.size)
            break;
    }
    return index;
}

static void read_function(const struct table *table, uint32_t index, struct function *function)
{
    *function = (struct function){.rows = table->bytes};
    struct us_cursor cursor = read_extent(table, index, function);
    us_cursor_seek(&function->rows, table->rows + us_read_u32(&cursor));
    if (table->version == 3) {
        function->row_count = us_read_u16(&function->rows);
        function->info = us_read_u8(&function->rows);
        function->type = us_read_u8(&function->rows) & FUNCTION_TYPE;
        function->block_size = us_read_u8(&function->rows);
    } else {
        function->row_count = us_read_u32(&cursor);
        function->info = us_read_u8(&cursor) & (FUNCTION_SIGNAL_FRAME - 1);
        function->block_size = table->version == 1 ? VERSION_1_BLOCK_SIZE : us_read_u8(&cursor);
    }
}

static enum us_found find_row(struct function *function, uint64_t offset, struct row *row)
{
    struct us_cursor *rows = &function->rows;
    unsigned address_type = function->info & FUNCTION_ADDRESS_TYPE;
    if (address_type > 2 || function->type > TYPE_FLEXIBLE)
        return US_MALFORMED;
    if (function->info & FUNCTION_REPEATS) {
        if (!function->block_size)
            return US_MALFORMED;
        offset %= function->block_size;
    }
    enum us_found found = US_NOT_COVERED;
    for (uint32_t i = 0; i < function->row_count && !rows->failed; i++) {
        if (us_read_sized(rows, 1U << address_type) > offset)
            break;
        row->info = us_read_u8(rows);
        row->word_size = 1U << (row->info >> 5 & 3);
        if (row->word_size > 4)
            return US_MALFORMED;
        struct us_bytes words = us_read_bytes(rows, (row->info >> 1 & 15) * row->word_size);
        row->words = us_cursor_over(words, rows->big_endian);
        found = US_FOUND;
    }
    return rows->failed ? US_MALFORMED : found;
}

static int32_t read_offset(struct row *row)
{
    return (int32_t)us_sign_extend(us_read_sized(&row->words, row->word_size), row->word_size * 8);
}

static struct us_place saved_at(int32_t offset)
{
    return (struct us_place){.kind = offset ? US_PLACE_AT_CFA : US_PLACE_SAME, .offset = offset};
}

static struct us_place from_register(const struct table *table, enum us_place_kind kind,
                                     uint64_t number, int32_t offset)
{
    uint8_t slot = table->arch->dwarf_register(number);
    if (slot == US_REG_NONE)
        return (struct us_place){.kind = US_PLACE_UNKNOWN};
    return (struct us_place){.kind = (uint8_t)kind, .reg = slot, .offset = offset};
}

/* s390x stores the CFA's offset in units of 8, without the part that every frame has. */
static int32_t cfa_offset(const struct table *table, int32_t stored)
{
    if (table->abi != ABI_S390X)
        return stored;
    return (int32_t)((uint32_t)stored * 8 + table->arch->cfa_bias);
}

static struct us_place read_plain_place(const struct table *table, struct row *row, int32_t fixed)
{
    if (fixed || !us_cursor_left(&row->words))
        return saved_at(fixed);
    int32_t offset = read_offset(row);
    if (table->abi == ABI_S390X && table->version == 2 && offset & 1)
        return from_register(table, US_PLACE_REG, (uint32_t)offset >> 1, 0);
    return saved_at(offset);
}

/* A control word and an offset, or a lone zero for "as usual". */
static struct us_place read_flexible_place(const struct table *table, struct row *row,
                                           int32_t fixed)
{
    uint64_t control = us_cursor_left(&row->words) ? us_read_sized(&row->words, row->word_size) : 0;
    if (!control)
        return saved_at(fixed);
    int32_t offset = read_offset(row);
    bool load = control & CONTROL_LOAD;
    if (control & CONTROL_FROM_REGISTER)
        return from_register(table, load ? US_PLACE_AT_REG : US_PLACE_REG,
                             control >> CONTROL_REGISTER_SHIFT, offset);
    return (struct us_place){.kind = load ? US_PLACE_AT_CFA : US_PLACE_CFA, .offset = offset};
}

static bool read_places(const struct table *table, bool flexible, struct row *row,
                        struct us_rule *rule)
{
    const struct us_arch *arch = table->arch;
    if (flexible) {
        rule->cfa = read_flexible_place(table, row, 0);
        rule->pc = read_flexible_place(table, row, table->fixed_ra);
        rule->regs[arch->fp] = read_flexible_place(table, row, table->fixed_fp);
    } else {
        rule->cfa = (struct us_place){.kind = US_PLACE_REG,
                                      .reg = row->info & ROW_CFA_FROM_SP ? arch->sp : arch->fp,
                                      .offset = read_offset(row)};
        rule->pc = read_plain_place(table, row, table->fixed_ra);
        rule->regs[arch->fp] = read_plain_place(table, row, table->fixed_fp);
    }
    rule->cfa.offset = cfa_offset(table, rule->cfa.offset);
    return !row->words.failed && rule->cfa.kind != US_PLACE_SAME &&
           rule->cfa.kind != US_PLACE_AT_CFA && rule->cfa.kind != US_PLACE_CFA;
}

/* Fills in what the format leaves unsaid. */
static void complete(const struct us_arch *arch, struct us_rule *rule)
{
    for (unsigned i = 0; i < US_REG_COUNT; i++)
        if (i != arch->fp)
            rule->regs[i].kind = US_PLACE_UNKNOWN;
    rule->regs[arch->sp] = (struct us_place){.kind = US_PLACE_CFA, .offset = -arch->cfa_bias};
    if (rule->pc.kind == US_PLACE_SAME && arch->lr != US_REG_NONE)
        rule->pc = (struct us_place){.kind = US_PLACE_REG, .reg = arch->lr};
    else if (rule->pc.kind == US_PLACE_SAME)
        rule->pc.kind = US_PLACE_UNKNOWN;

    /* A frame pointer whose slot is below SP has been popped. */
    struct us_place *fp = &rule->regs[arch->fp];
    if (fp->kind == US_PLACE_AT_CFA && rule->cfa.kind == US_PLACE_REG &&
        rule->cfa.reg == arch->sp && -(int64_t)fp->offset > rule->cfa.offset)
        *fp = (struct us_place){0};
}

enum us_found us_sframe_rule(struct us_module *module, struct us_site site, struct us_rule *rule)
{
    struct table table;
    if (!module->sframe.bytes.size || !module->arch->sframe_abi)
        return US_NOT_COVERED;
    if (!read_table(module, &table))
        return US_MALFORMED;
    if (!table.function_count)
        return US_NOT_COVERED;

    struct function function;
    read_function(&table, search(&table, us_site_row(site)), &function);
    uint64_t offset = us_site_row(site) - function.start;
    /* The rows of a signal frame do not give the interrupted SP. */
    if (offset >= function.size || function.info & FUNCTION_SIGNAL_FRAME)
        return US_NOT_COVERED;
    struct row row = {0};
    enum us_found found = find_row(&function, offset, &row);
    if (found == US_MALFORMED ||
        (found == US_NOT_COVERED && (table.version < 3 || function.row_count)))
        return found;

    *rule = (struct us_rule){.via = US_VIA_SFRAME, .signed_return = row.info & ROW_SIGNED_RETURN};
    rule->outermost = !us_cursor_left(&row.words);
    if (rule->outermost)
        rule->cfa.kind = US_PLACE_UNKNOWN;
    else if (!read_places(&table, function.type == TYPE_FLEXIBLE, &row, rule))
        return US_MALFORMED;
    complete(module->arch, rule);
    return US_FOUND;
}
