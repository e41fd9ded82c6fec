#include "elfio/file.h"

struct elf_file {
    struct us_elf elf;
    struct us_file file;
    char name[];
};

struct us_elf *us_elf_open(struct us_file *file, const char *name,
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
    if (us_elf_parse(&opened->elf, opened->file.bytes, opened->name, &error))
        return &opened->elf;
    if (error.status == US_ERROR_MEMORY)
        us_no_memory(diagnostics);
    us_elf_close(&opened->elf);
    return NULL;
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
