#include "unwind/image.h"

#include "arch/insn.h"

enum { SFRAME_SEGMENT = 0x6474e554, ATTRIBUTES_SECTION = SHT_LOPROC + 3, DESCRIPTORLESS_ABI = 2 };

static struct us_section table(const struct us_elf *elf, const char *name, uint32_t segment_type)
{
    const struct us_elf_section *section = us_elf_section(elf, name);
    if (section)
        return (struct us_section){section->address, section->bytes};
    const struct us_elf_segment *segment = segment_type ? us_elf_segment(elf, segment_type) : NULL;
    return segment ? (struct us_section){segment->address, segment->bytes} : (struct us_section){0};
}

/* No program header gives .eh_frame, but every linker starts its index with the distance to it. */
static struct us_section eh_frame_from_index(const struct us_elf *elf, struct us_section index)
{
    enum { VERSION = 1, RELATIVE_SIGNED_32 = 0x1b, POINTER_AT = 4 };
    struct us_cursor cursor = us_cursor_over(index.bytes, elf->big_endian);
    uint8_t version = us_read_u8(&cursor), encoding = us_read_u8(&cursor);
    us_cursor_seek(&cursor, POINTER_AT);
    uint64_t address =
        index.address + POINTER_AT + (uint64_t)us_sign_extend(us_read_u32(&cursor), 32);
    if (cursor.failed || version != VERSION || encoding != RELATIVE_SIGNED_32)
        return (struct us_section){0};
    return (struct us_section){address, us_elf_loaded(elf, address)};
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

/* `bias` is what the loader has added to the pointers in the module's data. */
static uint64_t entry_code(const struct us_elf *elf, const struct us_arch *arch, uint64_t bias)
{
    if (!elf->entry || !arch->has_descriptors || (elf->flags & EF_PPC64_ABI) == DESCRIPTORLESS_ABI)
        return elf->entry;
    struct us_cursor descriptor = us_cursor_over(us_elf_loaded(elf, elf->entry), elf->big_endian);
    uint64_t code = us_read_u64(&descriptor);
    return code ? code - bias : 0;
}

bool us_image_from_elf(struct us_image *image, const struct us_arch *arch, const struct us_elf *elf)
{
    for (size_t i = 0; i < elf->segments.count; i++) {
        const struct us_elf_segment *load = &elf->segments.items[i];
        if (load->type == PT_LOAD && load->bytes.size &&
            !us_vec_push(&image->segments,
                         (struct us_segment){load->address, load->bytes, load->flags & PF_X}))
            return false;
    }
    struct us_module *module = &image->module;
    module->arch = arch;
    module->segments = image->segments.items;
    module->segment_count = image->segments.count;
    module->entry = entry_code(elf, arch, 0);
    module->eh_frame_hdr = table(elf, ".eh_frame_hdr", PT_GNU_EH_FRAME);
    module->eh_frame = table(elf, ".eh_frame", PT_NULL);
    if (!module->eh_frame.bytes.size)
        module->eh_frame = eh_frame_from_index(elf, module->eh_frame_hdr);
    module->exidx = table(elf, ".ARM.exidx", arch->has_thumb ? PT_ARM_EXIDX : PT_NULL);
    module->sframe = table(elf, ".sframe", SFRAME_SEGMENT);
    const struct us_elf_section *attributes = us_elf_section_of_type(elf, ATTRIBUTES_SECTION);
    if (arch->decoder->extensions_of)
        module->extensions = arch->decoder->extensions_of(
            elf->flags, attributes ? attributes->bytes : (struct us_bytes){0});
    return true;
}

static struct us_bytes debug_frame_of(void *owner)
{
    return ((const struct us_image *)owner)->debug_frame;
}

static bool is_usable(const struct us_elf *elf, const struct us_arch *arch, struct us_error *error)
{
    const struct us_arch *found = us_arch_by_elf(elf->machine, elf->is_64_bit, elf->big_endian);
    if (found != arch)
        return us_fail(error, US_ERROR_FORMAT, "the module is for %s, not %s",
                       found ? found->name : "an unknown CPU", arch->name);
    return !elf->cut_short || us_fail(error, US_ERROR_FORMAT, "the module is cut short");
}

bool us_image_from_file(struct us_image *image, const struct us_arch *arch, struct us_bytes file,
                        struct us_error *error)
{
    struct us_elf elf;
    bool made = us_elf_parse(&elf, file, "the module", error) && is_usable(&elf, arch, error) &&
                (us_image_from_elf(image, arch, &elf) || us_fail_memory(error));
    const struct us_elf_section *frames = us_elf_section(&elf, ".debug_frame");
    if (frames && !(frames->flags & SHF_COMPRESSED))
        image->debug_frame = frames->bytes;
    image->module.owner = image;
    image->module.debug_frame = debug_frame_of;
    us_elf_release(&elf);
    return made;
}

bool us_image_from_loaded(struct us_image *image, const struct us_arch *arch,
                          struct us_bytes headers, uintptr_t bias, struct us_error *error)
{
    struct us_elf elf;
    /* Data that the program may be changing is of no use, but for function descriptors. */
    bool made = us_elf_parse_loaded(&elf, headers, bias, arch->has_descriptors) &&
                us_image_from_elf(image, arch, &elf);
    if (made) {
        image->module.entry = entry_code(&elf, arch, bias);
        if (!image->module.eh_frame.bytes.size && !image->module.exidx.bytes.size)
            search_for_eh_frame(&image->module);
    }
    us_elf_release(&elf);
    return made || us_fail_memory(error);
}

void us_image_release(struct us_image *image)
{
    us_module_release(&image->module);
    us_vec_free(&image->segments);
}
