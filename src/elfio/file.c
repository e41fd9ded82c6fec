#include "elfio/file.h"

struct elf_file {
    struct us_elf elf;
    struct us_file file;
    char name[];
};

static struct us_bytes bytes_from(struct us_bytes bytes, uint64_t offset)
{
    struct us_cursor cursor = us_cursor_over(bytes, false);
    us_cursor_seek(&cursor, offset);
    return us_read_bytes(&cursor, us_cursor_left(&cursor));
}

struct us_elf *us_elf_open_member(struct us_file *file, uint64_t offset, const char *name,
                                  struct us_diagnostics *diagnostics)
{
    size_t name_size = strlen(name) + 1;
    struct elf_file *opened = malloc(sizeof *opened + name_size);
    if (!opened) {
        us_file_close(file);
        us_no_memory(diagnostics);
        return NULL;
    }
    opened->file = *file;
    *file = (struct us_file){0};
    memcpy(opened->name, name, name_size);
    struct us_error error;
    if (us_elf_parse(&opened->elf, bytes_from(opened->file.bytes, offset), opened->name, &error)) {
        if (offset)
            opened->elf.bytes.size = (size_t)opened->elf.extent;
        return &opened->elf;
    }
    if (error.status == US_ERROR_MEMORY)
        us_no_memory(diagnostics);
    us_elf_close(&opened->elf);
    return NULL;
}

struct us_elf *us_elf_open(struct us_file *file, const char *name,
                           struct us_diagnostics *diagnostics)
{
    return us_elf_open_member(file, 0, name, diagnostics);
}

/* A member that can be mapped starts on a page, so no archive format has to be known. */
uint64_t us_elf_member_at(struct us_bytes container, uint64_t offset)
{
    enum { PAGE = 4096, FARTHEST_CODE = 256 << 20 };
    for (uint64_t start = offset - offset % PAGE; start && offset - start < FARTHEST_CODE;
         start -= PAGE) {
        struct us_bytes member = bytes_from(container, start);
        if (!member.data || member.size < SELFMAG)
            return 0;
        if (memcmp(member.data, ELFMAG, SELFMAG) != 0)
            continue;
        struct us_elf elf;
        struct us_error error;
        bool holds = us_elf_parse(&elf, member, "", &error) && offset - start < elf.extent;
        us_elf_release(&elf);
        return holds ? start : 0;
    }
    return 0;
}

const struct us_file *us_elf_file(const struct us_elf *elf)
{
    return &((const struct elf_file *)elf)->file;
}

void us_elf_close(struct us_elf *elf)
{
    if (!elf)
        return;
    us_elf_release(elf);
    us_file_close(&((struct elf_file *)elf)->file);
    free(elf);
}
