#include "object/elf_code.h"

#include "dwarf/source.h"
#include "object/cache/save.h"
#include "object/find/split_files.h"
#include "object/own_id.h"
#include "object/symbols/go.h"
#include "object/symbols/stubs.h"

void *us_elf_code_create(size_t size, const struct us_object_operations *operations,
                         struct us_finder *finder, const struct us_object_key *key)
{
    struct us_elf_code *code = us_object_create(size, operations, finder, key);
    if (!code)
        return NULL;
    code->find = key->kind == US_OBJECT_VDSO     ? us_find_vdso
                 : key->kind == US_OBJECT_KERNEL ? us_find_vmlinux
                                                 : us_find_binary;
    code->binary_found = code->debug_found = code->symbols_loaded = (struct us_once)US_ONCE_INIT;
    pthread_mutex_init(&code->names_lock, NULL);
    return code;
}

void us_elf_code_finish(struct us_object *object)
{
    struct us_elf_code *code = (struct us_elf_code *)object;
    us_dwarf_close(code->dwarf);
    us_stubs_free(code->stubs);
    free(code->go);
    us_arena_free(&code->names);
    us_symtab_free(&code->symtab);
    us_elf_close(code->debug.elf);
    us_elf_close(code->binary.elf);
}

void us_elf_code_settle(struct us_elf_code *code, struct us_found_file binary)
{
    const struct us_elf *elf = binary.elf;
    code->binary = binary;
    if (elf)
        code->id = elf->build_id.size || !code->object.finder->options.live ? elf->build_id
                                                                            : us_content_id(elf);
    code->arch = elf ? us_arch_by_elf(elf->machine, elf->is_64_bit, elf->big_endian) : NULL;
    us_once_end(&code->binary_found);
}

const struct us_elf *us_elf_code_binary(struct us_elf_code *code)
{
    if (us_once_begin(&code->binary_found))
        us_elf_code_settle(code, code->find(code->object.finder, &code->object.key));
    return code->binary.elf;
}

const struct us_elf *us_elf_code_debug(struct us_elf_code *code)
{
    if (us_once_begin(&code->debug_found)) {
        /* Without its vDSO we cannot tell whether the recorded id is of the task's architecture. */
        if (us_elf_code_binary(code) || code->object.key.kind != US_OBJECT_VDSO)
            code->debug = us_find_debug(code->object.finder, &code->object.key, code->binary.elf);
        us_once_end(&code->debug_found);
    }
    return code->debug.elf;
}

const struct us_symtab *us_elf_code_symtab(struct us_elf_code *code)
{
    if (us_once_begin(&code->symbols_loaded)) {
        struct us_diagnostics *diagnostics = &code->object.finder->diagnostics;
        const struct us_elf *debug = us_elf_code_debug(code), *binary = code->binary.elf;
        if (binary || debug)
            us_symtab_load(&code->symtab, binary ? binary : debug, debug, diagnostics);
        if (binary)
            code->go = us_go_open(binary, diagnostics);
        us_once_end(&code->symbols_loaded);
    }
    return &code->symtab;
}

bool us_elf_code_function(struct us_elf_code *code, uint64_t address, struct us_function *function)
{
    const struct us_symtab *symtab = us_elf_code_symtab(code);
    return us_symtab_find(symtab, address, function, &code->object.finder->diagnostics) ||
           us_go_function(code->go, address, function);
}

struct us_build_id us_elf_code_id(struct us_object *object)
{
    struct us_elf_code *code = (struct us_elf_code *)object;
    us_elf_code_binary(code);
    return code->id;
}

/* The caller holds names_lock. */
static struct us_stubs *stubs_of(struct us_elf_code *code)
{
    if (!code->stubs_loaded && code->arch)
        code->stubs = us_stubs_load(code->binary.elf, code->arch, &code->symtab,
                                    &code->object.finder->diagnostics);
    code->stubs_loaded = true;
    return code->stubs;
}

struct us_dwarf *us_elf_code_lock_dwarf(struct us_elf_code *code)
{
    us_elf_code_debug(code);
    pthread_mutex_lock(&code->names_lock);
    if (!code->dwarf_loaded) {
        struct us_dwarf_host host = us_dwarf_host_of(&code->object);
        code->dwarf = us_dwarf_open(&host, code->debug.elf ? code->debug.elf : code->binary.elf);
    }
    code->dwarf_loaded = true;
    return code->dwarf;
}

void us_elf_code_unlock(struct us_elf_code *code)
{
    pthread_mutex_unlock(&code->names_lock);
}

bool us_elf_code_symbol(struct us_object *object, struct us_code_address at,
                        struct us_symbol *symbol)
{
    struct us_elf_code *code = (struct us_elf_code *)object;
    struct us_function function = {0};
    bool found = us_elf_code_function(code, at.address, &function);
    *symbol = (struct us_symbol){function.name, function.start};
    /* Where stubs lie among the functions, the linker may have given them labels of its own. */
    if (found && (function.size || !code->arch || !code->arch->stubs_in_text))
        return true;
    pthread_mutex_lock(&code->names_lock);
    found |= us_stubs_find(stubs_of(code), at.address, &code->names, symbol);
    pthread_mutex_unlock(&code->names_lock);
    return found;
}

size_t us_elf_code_source(struct us_object *object, struct us_code_address at, bool want_lines,
                          struct us_source_line *lines)
{
    struct us_elf_code *code = (struct us_elf_code *)object;
    size_t count = us_dwarf_source(us_elf_code_lock_dwarf(code), at.address, want_lines, lines);
    us_elf_code_unlock(code);
    if (count)
        return count;
    us_elf_code_symtab(code);
    return us_go_source(code->go, at.address, want_lines, lines);
}

bool us_elf_code_save(struct us_object *object, struct us_saving *saving, struct us_error *error)
{
    struct us_elf_code *code = (struct us_elf_code *)object;
    const struct us_elf *binary = us_elf_code_binary(code);
    if (!binary)
        return true;
    /* A distribution's debug files can be installed again, and are large. */
    const struct us_elf *debug = us_elf_code_debug(code);
    if (debug && !code->debug.is_private && us_is_packaged(debug->name))
        debug = NULL;
    return us_save_binary(saving, &object->key, code->id, binary, debug, error);
}
