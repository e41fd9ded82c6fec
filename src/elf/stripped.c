/* Firmware images often have no section headers; the loader's own tables say enough. */
#include "elf/elf.h"

enum { STRINGS_INDEX = 1 };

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

static bool add(struct us_elf *elf, struct us_elf_section section)
{
    struct us_cursor cursor = us_cursor_over(us_elf_loaded(elf, section.address), false);
    section.bytes = us_read_bytes(&cursor, section.size);
    return us_vec_push(&elf->sections, section);
}

bool us_elf_infer_sections(struct us_elf *elf)
{
    uint64_t symbol_size = elf->is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
    return add(elf, (struct us_elf_section){.name = ""}) &&
           add(elf, (struct us_elf_section){.name = ".dynstr",
                                            .type = SHT_STRTAB,
                                            .address = us_elf_dynamic_value(elf, DT_STRTAB),
                                            .size = us_elf_dynamic_value(elf, DT_STRSZ)}) &&
           add(elf, (struct us_elf_section){.name = ".dynsym",
                                            .type = SHT_DYNSYM,
                                            .link = STRINGS_INDEX,
                                            .address = us_elf_dynamic_value(elf, DT_SYMTAB),
                                            .size = symbol_count(elf) * symbol_size});
}
