#include "elf/elf.h"

enum { MAX_SEGMENTS = 1024, MAX_NOTES = 4096 };

/* Where the header tables are. */
struct layout {
    uint64_t segments, sections;
    uint64_t segment_count, section_count;
    uint32_t names;
    uint16_t segment_size, section_size;
};

const char *us_string_at(struct us_bytes strings, uint64_t offset)
{
    if (offset >= strings.size)
        return NULL;
    const uint8_t *text = strings.data + offset;
    bool ends = !strings.data[strings.size - 1] || memchr(text, 0, strings.size - (size_t)offset);
    return ends ? (const char *)text : NULL;
}

struct us_build_id us_build_id_of(struct us_bytes bytes)
{
    struct us_build_id id = {
        .size = (uint8_t)(bytes.size < US_BUILD_ID_MAX ? bytes.size : US_BUILD_ID_MAX)};
    if (id.size)
        memcpy(id.bytes, bytes.data, id.size);
    return id;
}

/* Notes are small; the bound keeps many headers over one large area from costing their product. */
static struct us_bytes find_note(struct us_bytes notes, bool big_endian, uint64_t alignment,
                                 const char *owner, uint32_t wanted)
{
    notes.size = notes.size < MAX_NOTES ? notes.size : MAX_NOTES;
    size_t mask = alignment == 8 ? 7 : 3;
    struct us_cursor cursor = us_cursor_over(notes, big_endian);
    while (us_cursor_left(&cursor)) {
        uint32_t name_size = us_read_u32(&cursor), size = us_read_u32(&cursor);
        uint32_t type = us_read_u32(&cursor);
        struct us_bytes name = us_read_bytes(&cursor, name_size);
        us_cursor_skip(&cursor, -cursor.offset & mask);
        struct us_bytes contents = us_read_bytes(&cursor, size);
        if (type == wanted && name.size == strlen(owner) + 1 &&
            !memcmp(name.data, owner, name.size))
            return contents;
        us_cursor_skip(&cursor, -cursor.offset & mask);
    }
    return (struct us_bytes){0};
}

struct us_build_id us_notes_build_id(struct us_bytes notes, bool big_endian)
{
    return us_build_id_of(find_note(notes, big_endian, 4, "GNU", NT_GNU_BUILD_ID));
}

static struct us_cursor cursor_at(const struct us_elf *elf, uint64_t offset)
{
    struct us_cursor cursor = us_cursor_over(elf->bytes, elf->big_endian);
    us_cursor_seek(&cursor, offset);
    return cursor;
}

static bool read_header(struct us_elf *elf, struct layout *layout)
{
    struct us_cursor cursor = cursor_at(elf, 0);
    const uint8_t *ident = us_read_bytes(&cursor, EI_NIDENT).data;
    if (!ident || memcmp(ident, ELFMAG, SELFMAG) != 0 ||
        (ident[EI_CLASS] != ELFCLASS32 && ident[EI_CLASS] != ELFCLASS64) ||
        (ident[EI_DATA] != ELFDATA2LSB && ident[EI_DATA] != ELFDATA2MSB))
        return false;
    elf->is_64_bit = ident[EI_CLASS] == ELFCLASS64;
    elf->big_endian = cursor.big_endian = ident[EI_DATA] == ELFDATA2MSB;
    elf->type = us_read_u16(&cursor);
    elf->machine = us_read_u16(&cursor);
    us_cursor_skip(&cursor, 4); /* version */
    elf->entry = us_elf_read_word(elf, &cursor);
    layout->segments = us_elf_read_word(elf, &cursor);
    layout->sections = us_elf_read_word(elf, &cursor);
    elf->flags = us_read_u32(&cursor);
    us_cursor_skip(&cursor, 2); /* size of this header */
    layout->segment_size = us_read_u16(&cursor);
    layout->segment_count = us_read_u16(&cursor);
    layout->section_size = us_read_u16(&cursor);
    layout->section_count = us_read_u16(&cursor);
    layout->names = us_read_u16(&cursor);
    return !cursor.failed;
}

static struct us_elf_segment read_segment(const struct us_elf *elf, struct us_cursor *cursor)
{
    struct us_elf_segment segment = {.type = us_read_u32(cursor)};
    if (elf->is_64_bit)
        segment.flags = us_read_u32(cursor);
    segment.offset = us_elf_read_word(elf, cursor);
    segment.address = us_elf_read_word(elf, cursor);
    (void)us_elf_read_word(elf, cursor); /* physical address */
    segment.file_size = us_elf_read_word(elf, cursor);
    segment.memory_size = us_elf_read_word(elf, cursor);
    if (!elf->is_64_bit)
        segment.flags = us_read_u32(cursor);
    segment.alignment = us_elf_read_word(elf, cursor);
    return segment;
}

static void extend(struct us_elf *elf, struct us_bytes part)
{
    uint64_t end = part.size ? (uint64_t)(part.data - elf->bytes.data) + part.size : 0;
    elf->extent = end > elf->extent ? end : elf->extent;
}

static bool read_segments(struct us_elf *elf, const struct layout *layout)
{
    if (layout->segment_size &&
        layout->segment_size != (elf->is_64_bit ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr)))
        return true;
    struct us_cursor cursor = cursor_at(elf, layout->segments);
    for (uint64_t i = 0; i < layout->segment_count; i++) {
        struct us_elf_segment segment = read_segment(elf, &cursor);
        struct us_cursor contents = cursor_at(elf, segment.offset);
        size_t left = us_cursor_left(&contents);
        segment.bytes =
            us_read_bytes(&contents, segment.file_size < left ? segment.file_size : left);
        extend(elf, segment.bytes);
        elf->cut_short |= cursor.failed || (segment.type == PT_LOAD && segment.file_size > left);
        if (cursor.failed)
            break;
        if (!us_vec_push(&elf->segments, segment))
            return false;
    }
    return true;
}

static struct us_elf_section read_section(const struct us_elf *elf, struct us_cursor *cursor,
                                          struct us_bytes names)
{
    const char *name = us_string_at(names, us_read_u32(cursor));
    struct us_elf_section section = {.name = name ? name : ""};
    section.type = us_read_u32(cursor);
    section.flags = us_elf_read_word(elf, cursor);
    section.address = us_elf_read_word(elf, cursor);
    struct us_cursor contents = cursor_at(elf, us_elf_read_word(elf, cursor));
    section.size = us_elf_read_word(elf, cursor);
    section.link = us_read_u32(cursor);
    section.info = us_read_u32(cursor);
    section.alignment = us_elf_read_word(elf, cursor);
    (void)us_elf_read_word(elf, cursor); /* size of an entry */
    if (section.type != SHT_NOBITS && section.type != SHT_NULL)
        section.bytes = us_read_bytes(&contents, section.size);
    return section;
}

/* Cut back to the last NUL, so that no lookup has to search for one. */
static struct us_bytes whole_strings(struct us_bytes strings)
{
    while (strings.size && strings.data[strings.size - 1])
        strings.size--;
    return strings;
}

static bool read_sections(struct us_elf *elf, const struct layout *layout)
{
    size_t size = elf->is_64_bit ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
    if (!layout->sections || layout->section_size != size)
        return true;
    /* Numbers too large for the file header are in the first section's. */
    struct us_cursor cursor = cursor_at(elf, layout->sections);
    struct us_elf_section first = read_section(elf, &cursor, (struct us_bytes){0});
    uint64_t count = layout->section_count ? layout->section_count : first.size;
    uint64_t names_index = layout->names == SHN_XINDEX ? first.link : layout->names;

    cursor = cursor_at(elf, layout->sections + names_index * size);
    struct us_bytes names = whole_strings(read_section(elf, &cursor, (struct us_bytes){0}).bytes);
    cursor = cursor_at(elf, layout->sections);
    if (count > us_cursor_left(&cursor) / size)
        return true;
    if (!us_vec_reserve(&elf->sections, (size_t)count))
        return false;
    for (; elf->sections.count < count; elf->sections.count++) {
        elf->sections.items[elf->sections.count] = read_section(elf, &cursor, names);
        extend(elf, elf->sections.items[elf->sections.count].bytes);
    }
    extend(elf, (struct us_bytes){cursor.data, cursor.offset});
    return true;
}

struct us_bytes us_elf_note(const struct us_elf *elf, const char *owner, uint32_t type)
{
    struct us_bytes note = {0};
    for (size_t i = 0; !note.size && i < elf->sections.count; i++) {
        const struct us_elf_section *section = &elf->sections.items[i];
        if (section->type == SHT_NOTE)
            note = find_note(section->bytes, elf->big_endian, section->alignment, owner, type);
    }
    for (size_t i = 0; !note.size && i < elf->segments.count; i++) {
        const struct us_elf_segment *segment = &elf->segments.items[i];
        if (segment->type == PT_NOTE)
            note = find_note(segment->bytes, elf->big_endian, segment->alignment, owner, type);
    }
    return note;
}

uint64_t us_elf_dynamic_value(const struct us_elf *elf, uint64_t wanted)
{
    const struct us_elf_segment *dynamic = us_elf_segment(elf, PT_DYNAMIC);
    struct us_cursor cursor =
        us_cursor_over(dynamic ? dynamic->bytes : (struct us_bytes){0}, elf->big_endian);
    for (uint64_t tag; (tag = us_elf_read_word(elf, &cursor)) != DT_NULL;) {
        uint64_t value = us_elf_read_word(elf, &cursor);
        if (tag == wanted)
            return value;
    }
    return 0;
}

static struct us_cursor table_of(const struct us_elf *elf, uint64_t tag)
{
    uint64_t address = us_elf_dynamic_value(elf, tag);
    return us_cursor_over(address ? us_elf_loaded(elf, address) : (struct us_bytes){0},
                          elf->big_endian);
}

/* The symbols end where the hash chain of the highest bucket does. */
static uint64_t symbol_count(const struct us_elf *elf)
{
    struct us_cursor hash = table_of(elf, DT_GNU_HASH);
    if (!hash.size) {
        hash = table_of(elf, DT_HASH);
        us_cursor_skip(&hash, 4);
        return us_read_u32(&hash);
    }
    uint32_t buckets = us_read_u32(&hash), first = us_read_u32(&hash);
    uint64_t filter_words = us_read_u32(&hash), last = 0;
    us_cursor_skip(&hash, 4 + filter_words * (elf->is_64_bit ? 8 : 4));
    for (uint32_t i = 0; i < buckets && !hash.failed; i++) {
        uint32_t start = us_read_u32(&hash);
        last = start > last ? start : last;
    }
    if (last < first)
        return first;
    us_cursor_skip(&hash, (last - first) * 4);
    while (!(us_read_u32(&hash) & 1) && !hash.failed)
        last++;
    return last + 1;
}

static bool add_inferred(struct us_elf *elf, struct us_elf_section section)
{
    struct us_cursor cursor = us_cursor_over(us_elf_loaded(elf, section.address), false);
    section.bytes = us_read_bytes(&cursor, section.size);
    return us_vec_push(&elf->sections, section);
}

/* Firmware images often have no section headers; the loader's own tables say enough. */
static bool infer_sections(struct us_elf *elf)
{
    enum { STRINGS_INDEX = 1 };
    uint64_t symbol_size = elf->is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
    return add_inferred(elf, (struct us_elf_section){.name = ""}) &&
           add_inferred(elf,
                        (struct us_elf_section){.name = ".dynstr",
                                                .type = SHT_STRTAB,
                                                .address = us_elf_dynamic_value(elf, DT_STRTAB),
                                                .size = us_elf_dynamic_value(elf, DT_STRSZ)}) &&
           add_inferred(elf,
                        (struct us_elf_section){.name = ".dynsym",
                                                .type = SHT_DYNSYM,
                                                .link = STRINGS_INDEX,
                                                .address = us_elf_dynamic_value(elf, DT_SYMTAB),
                                                .size = symbol_count(elf) * symbol_size});
}

bool us_elf_parse(struct us_elf *elf, struct us_bytes bytes, const char *name,
                  struct us_error *error)
{
    *elf = (struct us_elf){.bytes = bytes, .name = name};
    struct layout layout;
    if (!read_header(elf, &layout))
        return us_fail(error, US_ERROR_FORMAT, "%s is not an ELF file", name);
    if (layout.segment_count > MAX_SEGMENTS)
        return us_fail(error, US_ERROR_LIMIT, "%s has %u program headers; the limit is %d", name,
                       (unsigned)layout.segment_count, MAX_SEGMENTS);
    if (!read_segments(elf, &layout) || !read_sections(elf, &layout) ||
        (!elf->sections.count && !infer_sections(elf)))
        return us_fail_memory(error);
    elf->build_id = us_build_id_of(us_elf_note(elf, "GNU", NT_GNU_BUILD_ID));
    return true;
}

bool us_elf_parse_loaded(struct us_elf *elf, struct us_bytes headers, uintptr_t bias,
                         bool with_writable)
{
    *elf = (struct us_elf){.is_64_bit = sizeof(void *) == 8, .big_endian = US_HOST_BIG_ENDIAN};
    struct us_cursor cursor = us_cursor_over(headers, elf->big_endian);
    while (us_cursor_left(&cursor)) {
        struct us_elf_segment segment = read_segment(elf, &cursor);
        if (!(segment.flags & PF_R) || ((segment.flags & PF_W) && !with_writable))
            continue;
        segment.bytes = (struct us_bytes){(const uint8_t *)(bias + (uintptr_t)segment.address),
                                          (size_t)segment.file_size};
        if (segment.type == PT_LOAD && segment.offset == 0)
            elf->bytes = segment.bytes;
        if (!us_vec_push(&elf->segments, segment))
            return false;
    }
    (void)read_header(elf, &(struct layout){0});
    return true;
}

void us_elf_release(struct us_elf *elf)
{
    us_vec_free(&elf->segments);
    us_vec_free(&elf->sections);
}

const struct us_elf_section *us_elf_section(const struct us_elf *elf, const char *name)
{
    for (size_t i = 0; elf && i < elf->sections.count; i++)
        if (elf->sections.items[i].bytes.size && !strcmp(elf->sections.items[i].name, name))
            return &elf->sections.items[i];
    return NULL;
}

const struct us_elf_section *us_elf_section_of_type(const struct us_elf *elf, uint32_t type)
{
    for (size_t i = 0; elf && i < elf->sections.count; i++)
        if (elf->sections.items[i].bytes.size && elf->sections.items[i].type == type)
            return &elf->sections.items[i];
    return NULL;
}

const struct us_elf_section *us_elf_section_at(const struct us_elf *elf, size_t index)
{
    return index && index < elf->sections.count ? &elf->sections.items[index] : NULL;
}

const struct us_elf_segment *us_elf_segment(const struct us_elf *elf, uint32_t type)
{
    for (size_t i = 0; i < elf->segments.count; i++)
        if (elf->segments.items[i].type == type)
            return &elf->segments.items[i];
    return NULL;
}

struct us_bytes us_elf_loaded(const struct us_elf *elf, uint64_t address)
{
    for (size_t i = 0; i < elf->segments.count; i++) {
        const struct us_elf_segment *segment = &elf->segments.items[i];
        uint64_t offset = address - segment->address;
        if (segment->type == PT_LOAD && offset < segment->bytes.size)
            return (struct us_bytes){segment->bytes.data + offset,
                                     segment->bytes.size - (size_t)offset};
    }
    return (struct us_bytes){0};
}

bool us_elf_has_code(const struct us_elf *elf)
{
    bool hollow = false;
    for (size_t i = 0; i < elf->sections.count; i++) {
        const struct us_elf_section *section = &elf->sections.items[i];
        if (!(section->flags & SHF_EXECINSTR))
            continue;
        if (section->type != SHT_NOBITS)
            return true;
        hollow = true;
    }
    return !hollow;
}

struct us_elf_symbols us_elf_symbols(const struct us_elf *elf, const struct us_elf_section *table)
{
    const struct us_elf_section *strings = table ? us_elf_section_at(elf, table->link) : NULL;
    if (!strings)
        return (struct us_elf_symbols){0};
    size_t size = elf->is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
    return (struct us_elf_symbols){elf, table->bytes, whole_strings(strings->bytes),
                                   table->bytes.size / size};
}

struct us_elf_symbol us_elf_symbol(const struct us_elf_symbols *table, size_t index)
{
    bool wide = table->elf->is_64_bit, big_endian = table->elf->big_endian;
    const uint8_t *at =
        table->entries.data + index * (wide ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym));
    const uint8_t *info = at + (wide ? offsetof(Elf64_Sym, st_info) : offsetof(Elf32_Sym, st_info));
    return (struct us_elf_symbol){
        .name = us_load32(at, big_endian),
        .type = ELF64_ST_TYPE(info[0]),
        .binding = ELF64_ST_BIND(info[0]),
        .visibility = ELF64_ST_VISIBILITY(info[1]),
        .other = info[1],
        .section = us_load16(info + 2, big_endian),
        .value = wide ? us_load64(at + offsetof(Elf64_Sym, st_value), big_endian)
                      : us_load32(at + offsetof(Elf32_Sym, st_value), big_endian),
        .size = wide ? us_load64(at + offsetof(Elf64_Sym, st_size), big_endian)
                     : us_load32(at + offsetof(Elf32_Sym, st_size), big_endian)};
}
