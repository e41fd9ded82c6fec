#include "unwind/image.h"

#include <elf.h>

enum { SFRAME_SEGMENT = 0x6474e554, DESCRIPTORLESS_ABI = 2 };

struct file_header {
    const struct us_arch *arch;
    uint64_t entry, segments_at, sections_at;
    uint32_t flags;
    uint16_t segment_count, section_count, names_index;
};

struct program_header {
    uint32_t type, flags;
    uint64_t offset, address, size;
};

struct section_header {
    uint32_t name, type;
    uint64_t flags, address, offset, size;
};

/* Empty unless all of it is there. */
static struct us_bytes slice(struct us_bytes bytes, uint64_t offset, uint64_t size)
{
    struct us_cursor cursor = us_cursor_over(bytes, false);
    us_cursor_seek(&cursor, offset);
    return us_read_bytes(&cursor, size);
}

static bool read_file_header(struct us_bytes file, struct file_header *header)
{
    struct us_bytes ident = slice(file, 0, EI_NIDENT);
    if (!ident.data || memcmp(ident.data, ELFMAG, SELFMAG) != 0)
        return false;
    unsigned word = ident.data[EI_CLASS] == ELFCLASS64 ? 8 : 4;
    struct us_cursor cursor = us_cursor_over(file, ident.data[EI_DATA] == ELFDATA2MSB);
    us_cursor_seek(&cursor, offsetof(Elf32_Ehdr, e_machine));
    header->arch = us_arch_by_elf(us_read_u16(&cursor), word == 8, cursor.big_endian);
    us_cursor_skip(&cursor, sizeof(Elf32_Word)); /* e_version */
    header->entry = us_read_sized(&cursor, word);
    header->segments_at = us_read_sized(&cursor, word);
    header->sections_at = us_read_sized(&cursor, word);
    header->flags = us_read_u32(&cursor);
    us_cursor_skip(&cursor, 2 * sizeof(Elf32_Half)); /* e_ehsize, e_phentsize */
    header->segment_count = us_read_u16(&cursor);
    us_cursor_skip(&cursor, sizeof(Elf32_Half)); /* e_shentsize */
    header->section_count = us_read_u16(&cursor);
    header->names_index = us_read_u16(&cursor);
    return !cursor.failed;
}

static bool next_program_header(struct us_cursor *cursor, unsigned word,
                                struct program_header *header)
{
    *header = (struct program_header){.type = us_read_u32(cursor)};
    if (word == 8)
        header->flags = us_read_u32(cursor);
    header->offset = us_read_sized(cursor, word);
    header->address = us_read_sized(cursor, word);
    us_cursor_skip(cursor, word); /* p_paddr */
    header->size = us_read_sized(cursor, word);
    us_cursor_skip(cursor, word); /* p_memsz */
    if (word == 4)
        header->flags = us_read_u32(cursor);
    us_cursor_skip(cursor, word); /* p_align */
    return !cursor->failed;
}

/* Zeroed when the file has no such section. */
static struct section_header section_at(struct us_bytes file, const struct file_header *elf,
                                        unsigned index)
{
    unsigned word = elf->arch->word_size;
    struct us_cursor cursor = us_cursor_over(file, elf->arch->big_endian);
    us_cursor_seek(&cursor, elf->sections_at);
    us_cursor_skip(&cursor, index * (word == 8 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr)));
    struct section_header header;
    header.name = us_read_u32(&cursor);
    header.type = us_read_u32(&cursor);
    header.flags = us_read_sized(&cursor, word);
    header.address = us_read_sized(&cursor, word);
    header.offset = us_read_sized(&cursor, word);
    header.size = us_read_sized(&cursor, word);
    return cursor.failed ? (struct section_header){0} : header;
}

/* A cursor from `address` to the end of its segment. */
static struct us_cursor cursor_at(const struct us_module *module, uint64_t address)
{
    const struct us_segment *segment = us_module_segment(module, address);
    struct us_cursor cursor =
        us_cursor_over(segment ? segment->bytes : (struct us_bytes){0}, module->arch->big_endian);
    us_cursor_seek(&cursor, segment ? address - segment->address : 0);
    return cursor;
}

/* No program header gives .eh_frame; its index starts with the distance to it. */
static void find_eh_frame(struct us_module *module)
{
    enum { VERSION = 1, RELATIVE_SIGNED_32 = 0x1b, POINTER_AT = 4 };
    struct us_cursor index = us_cursor_over(module->eh_frame_hdr.bytes, module->arch->big_endian);
    uint8_t version = us_read_u8(&index);
    if (version != VERSION || us_read_u8(&index) != RELATIVE_SIGNED_32)
        return;
    us_cursor_seek(&index, POINTER_AT);
    uint64_t address = module->eh_frame_hdr.address + POINTER_AT +
                       (uint64_t)us_sign_extend(us_read_u32(&index), 32);
    struct us_cursor frames = cursor_at(module, address);
    if (!index.failed)
        module->eh_frame =
            (struct us_section){address, us_read_bytes(&frames, us_cursor_left(&frames))};
}

/* A version 1 CIE with augmentation data, and right after it an FDE that points back to it. */
static bool starts_eh_frame(struct us_cursor cursor)
{
    size_t start = cursor.offset;
    uint64_t length = us_read_u32(&cursor);
    uint32_t id = us_read_u32(&cursor);
    uint8_t version = us_read_u8(&cursor);
    if (id != 0 || version != 1 || us_read_u8(&cursor) != 'z')
        return false;
    us_cursor_seek(&cursor, start + length + 8);
    return us_read_u32(&cursor) == length + 8;
}

/* `gcc -static` leaves the index out, and section headers are not loaded. */
static void search_for_eh_frame(struct us_module *module)
{
    for (size_t i = 0; i < module->segment_count; i++) {
        const struct us_segment *segment = &module->segments[i];
        struct us_cursor cursor = us_cursor_over(segment->bytes, module->arch->big_endian);
        for (; !cursor.failed; us_cursor_skip(&cursor, 4)) {
            if (starts_eh_frame(cursor)) {
                module->eh_frame.address = segment->address + cursor.offset;
                module->eh_frame.bytes = us_read_bytes(&cursor, us_cursor_left(&cursor));
                return;
            }
        }
    }
}

static bool add_segment(struct us_image *image, const struct program_header *header,
                        struct us_bytes bytes, struct us_error *error)
{
    struct us_module *module = &image->module;
    struct us_section section = {header->address, bytes};
    if (header->type == PT_GNU_EH_FRAME)
        module->eh_frame_hdr = section;
    else if (header->type == SFRAME_SEGMENT)
        module->sframe = section;
    else if (header->type == PT_ARM_EXIDX && module->arch->has_thumb)
        module->exidx = section;
    if (header->type != PT_LOAD || !bytes.size)
        return true;
    if (!us_vec_push(&image->segments,
                     (struct us_segment){header->address, bytes, header->flags & PF_X}))
        return us_fail_memory(error);
    module->segments = image->segments.items;
    module->segment_count = image->segments.count;
    return true;
}

/* `bias` is what the loader has added to the pointers in the module's data. */
static void set_entry(struct us_module *module, const struct file_header *elf, uint64_t bias)
{
    module->entry = elf->entry;
    if (elf->entry && module->arch->has_descriptors &&
        (elf->flags & EF_PPC64_ABI) != DESCRIPTORLESS_ABI) {
        struct us_cursor descriptor = cursor_at(module, elf->entry);
        uint64_t code = us_read_u64(&descriptor);
        module->entry = code ? code - bias : 0;
    }
}

static struct us_bytes debug_frame_of(void *owner)
{
    return ((const struct us_image *)owner)->debug_frame;
}

static void read_sections(struct us_image *image, struct us_bytes file,
                          const struct file_header *elf)
{
    struct section_header names = section_at(file, elf, elf->names_index);
    struct us_bytes strings = slice(file, names.offset, names.size);
    for (unsigned i = 0; i < elf->section_count; i++) {
        struct section_header header = section_at(file, elf, i);
        if (header.type == SHT_NOBITS || (header.flags & SHF_COMPRESSED))
            continue;
        struct us_section section = {header.address, slice(file, header.offset, header.size)};
        struct us_bytes name = slice(strings, header.name, sizeof ".eh_frame");
        if (name.data && memcmp(name.data, ".eh_frame", name.size) == 0)
            image->module.eh_frame = section;
        name = slice(strings, header.name, sizeof ".debug_frame");
        if (name.data && memcmp(name.data, ".debug_frame", name.size) == 0)
            image->debug_frame = section.bytes;
    }
    image->module.owner = image;
    image->module.debug_frame = debug_frame_of;
}

bool us_image_from_file(struct us_image *image, const struct us_arch *arch, struct us_bytes file,
                        struct us_error *error)
{
    struct file_header elf;
    if (!read_file_header(file, &elf))
        return us_fail(error, US_ERROR_FORMAT, "the module is not an ELF file");
    if (elf.arch != arch)
        return us_fail(error, US_ERROR_FORMAT, "the module is for %s, not %s",
                       elf.arch ? elf.arch->name : "an unknown CPU", arch->name);
    if (elf.segment_count > US_MAX_IMAGE_SEGMENTS)
        return us_fail(error, US_ERROR_LIMIT, "the module has %u program headers; the limit is %d",
                       elf.segment_count, US_MAX_IMAGE_SEGMENTS);
    image->module.arch = arch;

    struct us_cursor cursor = us_cursor_over(file, arch->big_endian);
    us_cursor_seek(&cursor, elf.segments_at);
    for (unsigned i = 0; i < elf.segment_count; i++) {
        struct program_header header;
        if (!next_program_header(&cursor, arch->word_size, &header))
            return us_fail(error, US_ERROR_FORMAT,
                           "the module is cut short in its program headers");
        struct us_bytes bytes = slice(file, header.offset, header.size);
        if (header.type == PT_LOAD && bytes.size != header.size)
            return us_fail(error, US_ERROR_FORMAT, "the module is cut short in segment %u", i);
        if (!add_segment(image, &header, bytes, error))
            return false;
    }
    find_eh_frame(&image->module);
    read_sections(image, file, &elf);
    set_entry(&image->module, &elf, 0);
    return true;
}

bool us_image_from_loaded(struct us_image *image, const struct us_arch *arch,
                          struct us_bytes headers, uintptr_t bias, struct us_error *error)
{
    image->module.arch = arch;
    struct us_bytes start_of_file = {0};
    struct us_cursor cursor = us_cursor_over(headers, arch->big_endian);
    for (struct program_header header; next_program_header(&cursor, arch->word_size, &header);) {
        /* Data that the program may be changing is of no use, but for function descriptors. */
        if (!(header.flags & PF_R) || ((header.flags & PF_W) && !arch->has_descriptors))
            continue;
        struct us_bytes bytes = {(const uint8_t *)(bias + (uintptr_t)header.address),
                                 (size_t)header.size};
        if (header.type == PT_LOAD && header.offset == 0)
            start_of_file = bytes;
        if (!add_segment(image, &header, bytes, error))
            return false;
    }
    find_eh_frame(&image->module);
    if (!image->module.eh_frame.bytes.size && !image->module.exidx.bytes.size)
        search_for_eh_frame(&image->module);
    struct file_header elf;
    if (read_file_header(start_of_file, &elf))
        set_entry(&image->module, &elf, bias);
    return true;
}

void us_image_release(struct us_image *image)
{
    us_module_release(&image->module);
    us_vec_free(&image->segments);
}
