#include "object/details.h"

#include "dwarf/source.h"
#include "object/elf_code.h"
#include "unwind/tables/fde.h"

/* Makes `at` an address of the file. Null when there is none. */
static struct us_elf_code *code_at(struct us_object *object, struct us_code_address *at)
{
    return object->operations->place && object->operations->place(object, at)
               ? (struct us_elf_code *)object
               : NULL;
}

const struct us_symtab *us_object_symbols(struct us_object *object)
{
    if (!object->operations->module)
        return NULL;
    const struct us_symtab *symtab = us_elf_code_symtab((struct us_elf_code *)object);
    return symtab->binary ? symtab : NULL;
}

bool us_object_function(struct us_object *object, struct us_code_address at,
                        struct us_function *function)
{
    uint64_t address = at.address;
    struct us_elf_code *code = code_at(object, &at);
    if (code && us_elf_code_function(code, at.address, function)) {
        function->start += address - at.address;
        return true;
    }
    return us_object_unnamed_function(object, address, function);
}

bool us_object_unnamed_function(struct us_object *object, uint64_t address,
                                struct us_function *function)
{
    struct us_module *module = us_object_module(object);
    struct us_fde fde;
    if (!module || (us_find_in_eh_frame(module, address, &fde) != US_FOUND &&
                    us_find_in_debug_frame(module, address, &fde) != US_FOUND))
        return false;
    *function = (struct us_function){.start = fde.start, .size = fde.size};
    return true;
}

bool us_object_origin(struct us_object *object, struct us_code_address at,
                      struct us_origin_query query, struct us_origin *origin)
{
    struct us_elf_code *code = code_at(object, &at);
    if (!code)
        return false;
    bool found = us_dwarf_origin(us_elf_code_lock_dwarf(code), at.address, query, origin);
    us_elf_code_unlock(code);
    return found;
}

/* A copy is younger than the build, so the oldest file says most. */
static int64_t earlier(int64_t time, const struct us_elf *elf)
{
    int64_t modified = elf ? us_elf_file(elf)->facts.modified : 0;
    return modified && (!time || modified < time) ? modified : time;
}

struct us_source_stamp us_object_source_stamp(struct us_object *object, struct us_code_address at,
                                              const char *path)
{
    struct us_elf_code *code = code_at(object, &at);
    if (!code)
        return (struct us_source_stamp){0};
    struct us_bytes md5 = us_dwarf_checksum(us_elf_code_lock_dwarf(code), at.address, path);
    us_elf_code_unlock(code);
    return (struct us_source_stamp){md5, earlier(earlier(0, code->binary.elf), code->debug.elf)};
}

bool us_object_code(struct us_object *object, struct us_code_address at, struct us_bytes *bytes,
                    const struct us_arch **arch)
{
    struct us_elf_code *code = code_at(object, &at);
    const struct us_elf *binary = code ? us_elf_code_binary(code) : NULL;
    if (!binary || !code->arch)
        return false;
    *bytes = us_elf_loaded(binary, at.address);
    *arch = code->arch;
    return bytes->size;
}
