/* Loads an object stage by stage, and sends each question to the source that can answer it. */
#include "dwarf/source.h"
#include "object/find/find.h"
#include "object/find/live.h"
#include "object/jit/jit.h"
#include "object/symbols/go.h"
#include "object/symbols/stubs.h"

static bool is_kernel(const struct us_object *object)
{
    return object->key.kind == US_OBJECT_KERNEL || object->key.kind == US_OBJECT_KERNEL_MODULE;
}

const struct us_object_key *us_object_key(const struct us_object *object)
{
    return &object->key;
}

void us_object_settle(struct us_object *object, struct us_elf *binary, bool mismatch)
{
    object->binary = binary;
    object->state = binary ? US_OBJECT_FOUND : mismatch ? US_OBJECT_MISMATCH : US_OBJECT_MISSING;
    if (binary)
        object->arch = us_arch_by_elf(binary->machine, binary->is_64_bit, binary->big_endian);
    if (object->arch && !is_kernel(object))
        us_object_make_module(object);
    us_once_end(&object->binary_found);
}

const struct us_elf *us_object_binary(struct us_object *object)
{
    if (us_once_begin(&object->binary_found)) {
        bool mismatch = false;
        struct us_elf *binary = object->jit ? NULL : us_find_binary(object, &mismatch);
        us_object_settle(object, binary, mismatch);
    }
    return object->binary;
}

const struct us_elf *us_object_debug(struct us_object *object)
{
    if (us_once_begin(&object->debug_found)) {
        /* Without its vDSO we cannot tell whether the recorded id is of the task's architecture. */
        if (us_object_binary(object) || object->key.kind != US_OBJECT_VDSO)
            object->debug = us_find_debug(object);
        us_once_end(&object->debug_found);
    }
    return object->debug;
}

const struct us_symtab *us_object_symtab(struct us_object *object)
{
    if (us_once_begin(&object->symbols_loaded)) {
        const struct us_elf *debug = us_object_debug(object);
        if (object->binary || debug)
            us_symtab_load(&object->symtab, object->binary ? object->binary : debug, debug,
                           &object->store->diagnostics);
        if (object->binary)
            object->go = us_go_open(object->binary, &object->store->diagnostics);
        us_once_end(&object->symbols_loaded);
    }
    return &object->symtab;
}

bool us_object_function(struct us_object *object, uint64_t address, struct us_function *function)
{
    const struct us_symtab *symtab = us_object_symtab(object);
    return us_symtab_find(symtab, address, function, &object->store->diagnostics) ||
           us_go_function(object->go, address, function);
}

enum us_object_state us_object_state(struct us_object *object)
{
    if (object->jit)
        return us_jit_has_names(object) ? US_OBJECT_FOUND : US_OBJECT_MISSING;
    if (is_kernel(object))
        return us_kernel_has_names(object) ? US_OBJECT_FOUND : US_OBJECT_MISSING;
    us_object_binary(object);
    return object->state;
}

struct us_build_id us_object_build_id(struct us_object *object)
{
    if (object->key.build_id.size)
        return object->key.build_id;
    if (is_kernel(object) && object->store->options.live) {
        char module[NAME_MAX];
        us_kernel_module_name(module, object->key.path);
        return us_running_build_id(object->key.kind == US_OBJECT_KERNEL ? NULL : module);
    }
    const struct us_elf *binary = us_object_binary(object);
    return binary ? binary->build_id : (struct us_build_id){0};
}

uint32_t us_object_version(struct us_object *object, uint64_t address, uint64_t time)
{
    if (object->jit)
        return us_jit_version(object, address, time);
    return is_kernel(object) ? us_kernel_version(object->store, address, time) : 0;
}

/* The caller of these two holds names_lock. */

static struct us_stubs *stubs_of(struct us_object *object)
{
    if (!object->stubs_loaded && object->binary && object->arch)
        object->stubs = us_stubs_load(object->binary, object->arch, &object->symtab,
                                      &object->store->diagnostics);
    object->stubs_loaded = true;
    return object->stubs;
}

static struct us_dwarf *dwarf_of(struct us_object *object)
{
    if (!object->dwarf_loaded)
        object->dwarf = us_dwarf_open(object, object->debug ? object->debug : object->binary);
    object->dwarf_loaded = true;
    return object->dwarf;
}

bool us_object_symbol(struct us_object *object, struct us_code_address at, struct us_symbol *symbol)
{
    if (object->jit)
        return us_jit_symbol(object, at, symbol);
    if (is_kernel(object))
        return us_kernel_symbol(object, at, symbol);

    struct us_function function = {0};
    bool found = us_object_function(object, at.address, &function);
    *symbol = (struct us_symbol){function.name, function.start};
    /* Where stubs lie among the functions, the linker may have given them labels of its own. */
    if (found && (function.size || !object->arch || !object->arch->stubs_in_text))
        return true;
    pthread_mutex_lock(&object->names_lock);
    found |= us_stubs_find(stubs_of(object), at.address, &object->names, symbol);

    pthread_mutex_unlock(&object->names_lock);
    return found;
}

size_t us_object_source(struct us_object *object, struct us_code_address at, bool want_lines,
                        struct us_source_line lines[US_MAX_INLINE_DEPTH])
{
    if (object->jit)
        return want_lines && us_jit_line(object, at, lines) ? 1 : 0;
    if (is_kernel(object) && (at.version || !us_kernel_link_address(object, &at.address)))
        return 0;
    us_object_debug(object);
    pthread_mutex_lock(&object->names_lock);
    size_t count = us_dwarf_source(dwarf_of(object), at.address, want_lines, lines);
    pthread_mutex_unlock(&object->names_lock);
    if (count || !want_lines)
        return count;
    us_object_symtab(object);
    return us_go_line(object->go, at.address, lines) ? 1 : 0;
}

void us_object_destroy(struct us_object *object)
{
    us_jit_destroy(object->jit);
    us_dwarf_close(object->dwarf);
    us_stubs_free(object->stubs);
    free(object->go);
    us_arena_free(&object->names);
    us_symtab_free(&object->symtab);
    us_module_release(&object->module);
    us_file_close(&object->debug_frame);
    free(object->segments);
    us_elf_close(object->debug);
    us_elf_close(object->binary);
    free(object);
}
