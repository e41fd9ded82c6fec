#include "binary.h"

#include "arch/insn.h"

#include <fcntl.h>
#include <unistd.h>

static struct us_bytes debug_frame(void *owner)
{
    return ((struct binary *)owner)->debug_frame;
}

static int by_start(const void *first, const void *second)
{
    const struct us_function *a = first, *b = second;
    return (a->start > b->start) - (a->start < b->start);
}

static int holds_address(const void *key, const void *item)
{
    const struct us_function *function = item;
    uint64_t address = *(const uint64_t *)key;
    return address < function->start ? -1 : address - function->start >= function->size;
}

static bool function_at(void *owner, uint64_t address, struct us_function *function)
{
    const struct binary *binary = owner;
    const struct us_function *found = bsearch(
        &address, binary->functions.items, binary->functions.count, sizeof *found, holds_address);
    if (found)
        *function = *found;
    return found;
}

static bool read_segments(struct binary *binary, struct us_bytes file)
{
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(binary->elf, i, &header); i++) {
        struct us_cursor cursor = us_cursor_over(file, false);
        us_cursor_seek(&cursor, header.p_offset);
        struct us_segment segment = {header.p_vaddr, us_read_bytes(&cursor, header.p_filesz),
                                     header.p_flags & PF_X};
        if (header.p_type == PT_LOAD && !us_vec_push(&binary->segments, segment))
            return false;
    }
    return true;
}

static bool read_symbols(struct binary *binary, Elf_Scn *section, const GElf_Shdr *header)
{
    bool arm = binary->bare.arch->elf_machine == EM_ARM;
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        struct us_function function = {
            symbol.st_value & binary->bare.arch->code_mask, symbol.st_size,
            elf_strptr(binary->elf, header->sh_link, symbol.st_name),
            arm && symbol.st_value % 2 ? US_ISA_COMPACT : US_ISA_PRIMARY};
        if (!function.name)
            return false;
        if (arm && function.name[0] == '$' && !us_vec_push(&binary->marks, function))
            return false;
        if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && function.size &&
            !us_vec_push(&binary->functions, function))
            return false;
    }
    return true;
}

static bool read_sections(struct binary *binary, size_t names)
{
    GElf_Shdr header;
    for (Elf_Scn *at = NULL; (at = elf_nextscn(binary->elf, at)) && gelf_getshdr(at, &header);) {
        const char *name = elf_strptr(binary->elf, names, header.sh_name);
        if (header.sh_flags & SHF_COMPRESSED)
            elf_compress(at, 0, 0);
        Elf_Data *data = elf_getdata(at, NULL);
        if (!name || !data)
            return false;
        struct us_section section = {header.sh_addr, {data->d_buf, data->d_size}};
        if (!strcmp(name, ".eh_frame"))
            binary->with_tables.eh_frame = section;
        else if (!strcmp(name, ".eh_frame_hdr"))
            binary->with_tables.eh_frame_hdr = section;
        else if (!strcmp(name, ".debug_frame"))
            binary->debug_frame = section.bytes;
        if ((header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM) &&
            !read_symbols(binary, at, &header))
            return false;
        struct code_range range = {header.sh_addr, header.sh_addr + header.sh_size, false};
        if ((header.sh_flags & SHF_EXECINSTR) && !us_vec_push(&binary->ranges, range))
            return false;
    }
    return true;
}

static bool ranges_from_marks(struct binary *binary)
{
    qsort(binary->marks.items, binary->marks.count, sizeof *binary->marks.items, by_start);
    binary->ranges.count = 0;
    for (size_t i = 0; i + 1 < binary->marks.count; i++) {
        const struct us_function *mark = &binary->marks.items[i];
        struct code_range range = {mark->start, mark[1].start, mark->name[1] == 't'};
        if (mark->name[1] != 'd' && !us_vec_push(&binary->ranges, range))
            return false;
    }
    return true;
}

bool binary_open(struct binary *binary, const char *path, bool with_symbols)
{
    *binary = (struct binary){0};
    int fd = open(path, O_RDONLY);
    if (fd < 0)
        return false;
    elf_version(EV_CURRENT);
    binary->elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
    struct us_bytes file = {0};
    file.data = (const uint8_t *)elf_rawfile(binary->elf, &file.size);
    close(fd);
    GElf_Ehdr header;
    if (!file.data || !gelf_getehdr(binary->elf, &header) || !read_segments(binary, file))
        return false;

    binary->bare = (struct us_module){
        .arch = us_arch_by_elf(header.e_machine, header.e_ident[EI_CLASS] == ELFCLASS64,
                               header.e_ident[EI_DATA] == ELFDATA2MSB),
        .segments = binary->segments.items,
        .segment_count = binary->segments.count,
        .owner = binary};
    if (binary->bare.arch && binary->bare.arch->decoder->extensions_of)
        binary->bare.extensions =
            binary->bare.arch->decoder->extensions_of(header.e_flags, (struct us_bytes){0});
    binary->with_tables = binary->bare;
    binary->with_tables.debug_frame = debug_frame;
    if (!binary->bare.arch || !read_sections(binary, header.e_shstrndx))
        return false;
    if (with_symbols && binary->functions.count) {
        qsort(binary->functions.items, binary->functions.count, sizeof *binary->functions.items,
              by_start);
        binary->bare.function_at = function_at;
    }
    return header.e_machine != EM_ARM || (binary->marks.count && ranges_from_marks(binary));
}

void binary_close(struct binary *binary)
{
    us_module_release(&binary->with_tables);
    us_module_release(&binary->bare);
    us_vec_free(&binary->segments);
    us_vec_free(&binary->functions);
    us_vec_free(&binary->marks);
    us_vec_free(&binary->ranges);
    elf_end(binary->elf);
}
