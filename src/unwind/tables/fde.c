#include "unwind/tables/fde.h"

#include "base/vec.h"

/* A pointer encoding is a format, what the value is relative to, and an indirection. */
enum {
    PE_WORD = 0x00,
    PE_ULEB = 0x01,
    PE_U16 = 0x02,
    PE_U32 = 0x03,
    PE_U64 = 0x04,
    PE_SIGNED_WORD = 0x08,
    PE_SLEB = 0x09,
    PE_S16 = 0x0a,
    PE_S32 = 0x0b,
    PE_S64 = 0x0c,
    PE_FORMAT = 0x0f,
    PE_ABSOLUTE = 0x00,
    PE_PC_RELATIVE = 0x10,
    PE_TEXT_RELATIVE = 0x20,
    PE_DATA_RELATIVE = 0x30,
    PE_FUNCTION_RELATIVE = 0x40,
    PE_ALIGNED = 0x50,
    PE_BASE = 0x70,
    PE_INDIRECT = 0x80,
    PE_OMIT = 0xff,
};

/* Real ones have at most six letters. A bound keeps indexing linear when many FDEs share a CIE. */
enum { MAX_AUGMENTATION = 16 };

/* The text base is zero on Linux. So is the data base, but for .eh_frame_hdr, where it is the
 * section's start. */
struct pointer_context {
    const struct us_module *module;
    uint64_t section, data, function;
    unsigned size;
};

static uint64_t read_format(struct us_cursor *cursor, unsigned encoding, unsigned size)
{
    switch (encoding & PE_FORMAT) {
    case PE_WORD:
    case PE_SIGNED_WORD:
        return us_read_sized(cursor, size);
    case PE_ULEB:
        return us_read_uleb(cursor);
    case PE_SLEB:
        return (uint64_t)us_read_sleb(cursor);
    case PE_U16:
        return us_read_u16(cursor);
    case PE_S16:
        return (uint64_t)us_sign_extend(us_read_u16(cursor), 16);
    case PE_U32:
        return us_read_u32(cursor);
    case PE_S32:
        return (uint64_t)us_sign_extend(us_read_u32(cursor), 32);
    case PE_U64:
    case PE_S64:
        return us_read_u64(cursor);
    default:
        us_cursor_fail(cursor);
        return 0;
    }
}

/* From `address` to the end of its segment; empty when the file has no bytes there. */
static struct us_bytes bytes_from(const struct us_module *module, uint64_t address)
{
    const struct us_segment *segment = us_module_segment(module, address);
    if (!segment)
        return (struct us_bytes){0};
    size_t offset = (size_t)(address - segment->address);
    return (struct us_bytes){segment->bytes.data + offset, segment->bytes.size - offset};
}

static uint64_t read_pointer(struct us_cursor *cursor, unsigned encoding,
                             const struct pointer_context *context)
{
    uint64_t here = context->section + cursor->offset;
    uint64_t value = 0;
    switch (encoding & PE_BASE) {
    case PE_ABSOLUTE:
    case PE_TEXT_RELATIVE:
        break;
    case PE_PC_RELATIVE:
        value = here;
        break;
    case PE_DATA_RELATIVE:
        value = context->data;
        break;
    case PE_FUNCTION_RELATIVE:
        value = context->function;
        break;
    case PE_ALIGNED:
        us_cursor_skip(cursor, -here & (context->size - 1));
        break;
    default:
        us_cursor_fail(cursor);
    }
    value += read_format(cursor, encoding, context->size);
    if (context->size == 4)
        value &= UINT32_MAX;
    if (encoding & PE_INDIRECT) {
        struct us_cursor target =
            us_cursor_over(bytes_from(context->module, value), cursor->big_endian);
        value = us_read_sized(&target, context->size);
        if (target.failed)
            us_cursor_fail(cursor);
    }
    return value;
}

static struct pointer_context context_of(const struct us_frame_table *table,
                                         const struct us_cie *cie)
{
    return (struct pointer_context){table->module, table->section.address,
                                    .size = cie->address_size};
}

uint64_t us_fde_read_address(const struct us_fde *fde, struct us_cursor *cursor)
{
    struct pointer_context context = context_of(&fde->table, &fde->cie);
    context.function = fde->start;
    us_cursor_skip(cursor, fde->cie.segment_size);
    return read_pointer(cursor, fde->cie.pointer_encoding, &context);
}

enum entry_kind { ENTRY_CIE, ENTRY_FDE, ENTRY_EMPTY, ENTRY_BROKEN };

struct entry {
    struct us_cursor body; /* after the id; its size is the offset of the next entry */
    uint64_t cie_offset;
};

static enum entry_kind open_entry(const struct us_frame_table *table, uint64_t offset,
                                  struct entry *entry)
{
    struct us_cursor *body = &entry->body;
    *body = us_cursor_over(table->section.bytes, table->module->arch->big_endian);
    us_cursor_seek(body, offset);
    uint64_t length = us_read_u32(body);
    bool wide = length == UINT32_MAX;
    if (wide)
        length = us_read_u64(body);
    if (body->failed || length > us_cursor_left(body))
        return ENTRY_BROKEN;
    body->size = body->offset + (size_t)length;
    if (length == 0)
        return ENTRY_EMPTY;

    /* .eh_frame keeps a 4-byte id even after a 64-bit length. */
    size_t id_offset = body->offset;
    uint64_t id = wide && table->is_debug_frame ? us_read_u64(body) : us_read_u32(body);
    if (body->failed)
        return ENTRY_BROKEN;
    entry->cie_offset = table->is_debug_frame ? id : id_offset - id;
    uint64_t cie_id = !table->is_debug_frame ? 0 : wide ? UINT64_MAX : UINT32_MAX;
    return id == cie_id ? ENTRY_CIE : ENTRY_FDE;
}

/* Reads what the letters after 'z' announce. */
static bool read_augmentation_data(const struct us_frame_table *table, const char *letters,
                                   struct us_cursor *body, struct us_cie *cie)
{
    uint64_t size = us_read_uleb(body);
    struct us_cursor data = *body;
    us_cursor_skip(body, size);
    data.size = body->offset;
    for (; *letters; letters++) {
        if (*letters == 'R') {
            cie->pointer_encoding = us_read_u8(&data);
        } else if (*letters == 'L') {
            us_cursor_skip(&data, 1);
        } else if (*letters == 'P') {
            struct pointer_context context = context_of(table, cie);
            unsigned encoding = us_read_u8(&data);
            if (encoding != PE_OMIT)
                (void)read_pointer(&data, encoding & (PE_BASE | PE_FORMAT), &context);
        } else if (*letters == 'S') {
            cie->signal_frame = true;
        } else if (*letters != 'B' && *letters != 'G') {
            /* Those two (the second signing key, a tagged stack) have no data. An unknown letter
             * hides whatever follows it. */
            return !data.failed && !strchr(letters, 'R');
        }
    }
    return !data.failed;
}

static bool read_cie(const struct us_frame_table *table, uint64_t offset, struct us_cie *cie)
{
    struct entry entry;
    if (open_entry(table, offset, &entry) != ENTRY_CIE)
        return false;
    struct us_cursor *body = &entry.body;
    *cie = (struct us_cie){.address_size = table->module->arch->word_size};
    unsigned version = us_read_u8(body);
    if (version != 1 && version != 3 && version != 4)
        return false;

    char letters[MAX_AUGMENTATION] = {0};
    for (size_t i = 0; (letters[i] = (char)us_read_u8(body)) != 0;)
        if (++i == MAX_AUGMENTATION)
            return false;
    const char *rest = letters;
    if (strcmp(letters, "eh") == 0) {
        us_cursor_skip(body, cie->address_size);
        rest += 2;
    }
    if (version == 4) {
        cie->address_size = us_read_u8(body);
        cie->segment_size = us_read_u8(body);
        if (cie->address_size != 4 && cie->address_size != 8)
            return false;
    }
    cie->code_alignment = us_read_uleb(body);
    cie->data_alignment = us_read_sleb(body);
    cie->return_column = version == 1 ? us_read_u8(body) : us_read_uleb(body);

    cie->has_augmentation_data = *rest == 'z';
    if (cie->has_augmentation_data) {
        if (!read_augmentation_data(table, rest + 1, body, cie))
            return false;
    } else if (rest[strspn(rest, "SBG")] == 0) {
        cie->signal_frame = strchr(rest, 'S') != NULL;
    } else {
        return false;
    }
    cie->program = *body;
    return !body->failed;
}

/* `fde` already has its table and its CIE. */
static bool read_fde_body(struct us_cursor *body, struct us_fde *fde)
{
    fde->start = 0;
    fde->start = us_fde_read_address(fde, body);
    fde->size = read_format(body, fde->cie.pointer_encoding, fde->cie.address_size);
    if (fde->cie.has_augmentation_data)
        us_cursor_skip(body, us_read_uleb(body));
    fde->program = *body;
    return !body->failed;
}

static enum us_found read_covering_fde(const struct us_frame_table *table, uint64_t offset,
                                       uint64_t address, struct us_fde *fde)
{
    struct entry entry;
    fde->table = *table;
    fde->own_size = 0;
    if (open_entry(table, offset, &entry) != ENTRY_FDE ||
        !read_cie(table, entry.cie_offset, &fde->cie) || !read_fde_body(&entry.body, fde))
        return US_MALFORMED;
    return address - fde->start < fde->size ? US_FOUND : US_NOT_COVERED;
}

/* The index, for tables without a usable header. */

struct indexed_fde {
    uint64_t start;
    size_t offset;
};

struct us_fde_index {
    US_VEC(struct indexed_fde) fdes;
    bool damaged; /* some entry could not be read */
};

struct scan {
    struct us_fde fde;
    size_t next;
    uint64_t cie_offset; /* of fde.cie */
    bool has_cie, damaged;
};

static bool scan_next(struct scan *scan, struct indexed_fde *found)
{
    const struct us_frame_table *table = &scan->fde.table;
    while (scan->next < table->section.bytes.size) {
        struct entry entry;
        size_t offset = scan->next;
        enum entry_kind kind = open_entry(table, offset, &entry);
        scan->damaged |= kind == ENTRY_BROKEN;
        if (kind == ENTRY_BROKEN || (kind == ENTRY_EMPTY && !table->is_debug_frame))
            break;
        scan->next = entry.body.size;
        if (kind != ENTRY_FDE)
            continue;
        if (!scan->has_cie || scan->cie_offset != entry.cie_offset)
            scan->has_cie = read_cie(table, entry.cie_offset, &scan->fde.cie);
        scan->cie_offset = entry.cie_offset;
        if (!scan->has_cie || !read_fde_body(&entry.body, &scan->fde)) {
            scan->damaged = true;
        } else if (scan->fde.start > 1 && scan->fde.size) {
            /* Linkers leave the FDEs of discarded functions at address 0 or 1. */
            *found = (struct indexed_fde){scan->fde.start, offset};
            return true;
        }
    }
    return false;
}

static int by_start(const void *left, const void *right)
{
    const struct indexed_fde *a = left;
    const struct indexed_fde *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

void us_fde_index_free(struct us_fde_index *index)
{
    if (index)
        us_vec_free(&index->fdes);
    free(index);
}

static struct us_fde_index *build_index(const struct us_frame_table *table)
{
    struct us_fde_index *index = calloc(1, sizeof *index);
    if (!index)
        return NULL;
    struct scan scan = {.fde.table = *table};
    for (struct indexed_fde found; scan_next(&scan, &found);) {
        if (!us_vec_push(&index->fdes, found)) {
            us_fde_index_free(index);
            return NULL;
        }
    }
    index->damaged = scan.damaged;
    if (index->fdes.count)
        qsort(index->fdes.items, index->fdes.count, sizeof *index->fdes.items, by_start);
    return index;
}

/* Threads may race to build an index; the first to finish publishes its own. */
static const struct us_fde_index *index_of(const struct us_frame_table *table,
                                           _Atomic(struct us_fde_index *) *slot)
{
    struct us_fde_index *published = atomic_load_explicit(slot, memory_order_acquire);
    if (published)
        return published;
    struct us_fde_index *built = build_index(table);
    if (built && atomic_compare_exchange_strong(slot, &published, built))
        return built;
    us_fde_index_free(built);
    return published;
}

/* The last FDE that starts at or before `address`; its start is zero when there is none. */
static struct indexed_fde search_index(const struct us_fde_index *index, uint64_t address)
{
    size_t low = 0;
    for (size_t high = index->fdes.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (index->fdes.items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? index->fdes.items[low - 1] : (struct indexed_fde){0};
}

static enum us_found find_without_header(const struct us_frame_table *table,
                                         _Atomic(struct us_fde_index *) *slot, uint64_t address,
                                         struct us_fde *fde)
{
    if (!table->section.bytes.size)
        return US_NOT_COVERED;
    const struct us_fde_index *index = index_of(table, slot);
    struct indexed_fde best = {0};
    bool damaged;
    if (index) {
        best = search_index(index, address);
        damaged = index->damaged;
    } else {
        /* Without memory for an index, a scan gives the same answer. */
        struct scan scan = {.fde.table = *table};
        for (struct indexed_fde found; scan_next(&scan, &found);)
            if (found.start <= address && found.start >= best.start)
                best = found;
        damaged = scan.damaged;
    }
    enum us_found found =
        best.start ? read_covering_fde(table, best.offset, address, fde) : US_NOT_COVERED;
    return found == US_NOT_COVERED && damaged ? US_MALFORMED : found;
}

/* .eh_frame_hdr */

struct header {
    uint64_t eh_frame;    /* zero when not given */
    struct us_bytes rows; /* sorted pairs of 32-bit offsets from the header: function, FDE */
};

enum { HEADER_ROW_SIZE = 8 };

/* Linkers write one encoding of the rows. With any other we build our own index. */
static struct header read_header(const struct us_module *module)
{
    const struct us_section *section = &module->eh_frame_hdr;
    struct pointer_context context = {module, section->address, section->address,
                                      .size = module->arch->word_size};
    struct us_cursor cursor = us_cursor_over(section->bytes, module->arch->big_endian);
    struct header header = {0};
    if (us_read_u8(&cursor) != 1)
        return header;
    unsigned pointer_encoding = us_read_u8(&cursor);
    unsigned count_encoding = us_read_u8(&cursor);
    unsigned row_encoding = us_read_u8(&cursor);
    uint64_t eh_frame = read_pointer(&cursor, pointer_encoding, &context);
    header.eh_frame = cursor.failed ? 0 : eh_frame;
    uint64_t count = read_pointer(&cursor, count_encoding, &context);
    if (row_encoding == (PE_DATA_RELATIVE | PE_S32) && count <= UINT32_MAX)
        header.rows = us_read_bytes(&cursor, count * HEADER_ROW_SIZE);
    return header;
}

static uint64_t header_address(const struct us_module *module, const uint8_t *field)
{
    uint64_t address = module->eh_frame_hdr.address +
                       (uint64_t)us_sign_extend(us_load32(field, module->arch->big_endian), 32);
    return module->arch->word_size == 4 ? address & UINT32_MAX : address;
}

enum us_found us_find_in_eh_frame(struct us_module *module, uint64_t address, struct us_fde *fde)
{
    struct header header = read_header(module);
    struct us_frame_table table = {module, module->eh_frame, false};
    if (!table.section.bytes.size && header.eh_frame)
        table.section = (struct us_section){header.eh_frame, bytes_from(module, header.eh_frame)};
    if (!header.rows.data || !header.rows.size)
        return find_without_header(&table, &module->eh_frame_index, address, fde);

    const uint8_t *row = header.rows.data;
    for (size_t count = header.rows.size / HEADER_ROW_SIZE; count > 1; count -= count / 2) {
        const uint8_t *middle = row + count / 2 * HEADER_ROW_SIZE;
        /* Whichever half we take, its middle is on the way from memory. */
        __builtin_prefetch(row + count / 4 * HEADER_ROW_SIZE);
        __builtin_prefetch(middle + count / 4 * HEADER_ROW_SIZE);
        row = header_address(module, middle) <= address ? middle : row;
    }
    uint64_t offset = header_address(module, row + 4) - table.section.address;
    enum us_found found = read_covering_fde(&table, offset, address, fde);
    const uint8_t *next = row + HEADER_ROW_SIZE;
    if (found == US_FOUND && header_address(module, row) == fde->start &&
        (next == header.rows.data + header.rows.size ||
         header_address(module, next) - fde->start >= fde->size))
        fde->own_size = fde->size;
    return found;
}

enum us_found us_find_in_debug_frame(struct us_module *module, uint64_t address, struct us_fde *fde)
{
    if (!module->debug_frame)
        return US_NOT_COVERED;
    struct us_frame_table table = {module, {0, module->debug_frame(module->owner)}, true};
    return find_without_header(&table, &module->debug_frame_index, address, fde);
}
