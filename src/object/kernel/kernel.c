/* Names in the kernel: from kallsyms or ELF files, moved to where the recorded boot had them. */
#include "object/find/find.h"
#include "object/find/live.h"

#include <errno.h>
#include <stdio.h>

enum { MAX_KALLSYMS = 256 << 20, PAGE = 4096, MODULE_STUBS = 64 << 10 };

bool us_store_add_kernel_symbol_at(struct us_store *store, uint64_t address, uint64_t size,
                                   const char *name, uint64_t time)
{
    struct us_named_code code = {address, size, time,
                                 .name = us_store_intern(store, name, strlen(name))};
    pthread_mutex_lock(&store->lock);
    bool added = code.name && us_code_history_add(&store->kernel.announced, code);
    pthread_mutex_unlock(&store->lock);
    atomic_store(&store->kernel.has_announced, true);
    return added;
}

uint32_t us_kernel_version(struct us_store *store, uint64_t address, uint64_t time)
{
    if (!atomic_load(&store->kernel.has_announced))
        return 0;
    pthread_mutex_lock(&store->lock);
    uint32_t version = us_code_history_version(&store->kernel.announced, address, time);
    pthread_mutex_unlock(&store->lock);
    return version;
}

static bool announced_symbol(struct us_store *store, struct us_code_address at,
                             struct us_symbol *symbol)
{
    uint32_t version = at.version ? at.version : us_kernel_version(store, at.address, 0);
    if (!version)
        return false;
    pthread_mutex_lock(&store->lock);
    const struct us_named_code *code = us_code_history_code(&store->kernel.announced, version);
    if (code)
        *symbol = (struct us_symbol){code->name, code->start};
    pthread_mutex_unlock(&store->lock);
    return code;
}

/* Takes over the kernel's `file` if it has addresses; says why not otherwise. */
static bool index_kallsyms(struct us_store *store, const char *name)
{
    struct us_kernel *kernel = &store->kernel;
    if (!us_kallsyms_load(&kernel->kallsyms, kernel->file.bytes))
        us_no_memory(&store->diagnostics);
    else if (kernel->kallsyms.ranges.count)
        return true;
    else if (kernel->kallsyms.hidden)
        us_warn(&store->diagnostics.warnings,
                "%s hides its addresses; copy /proc/kallsyms as root and pass it with --kallsyms",
                name);
    else
        us_warn(&store->diagnostics.warnings, "%s has no lines of the form ADDRESS TYPE NAME",
                name);
    us_kallsyms_free(&kernel->kallsyms);
    us_file_close(&kernel->file);
    return false;
}

static bool read_kallsyms(struct us_store *store, const char *path)
{
    if (us_file_read(&store->kernel.file, path, MAX_KALLSYMS))
        return index_kallsyms(store, path);
    us_warn(&store->diagnostics.warnings, "cannot read %s: %s", path, strerror(errno));
    return false;
}

static bool is_running(const struct us_store *store, const struct us_build_id *id)
{
    if (store->options.live || store->options.sealed)
        return store->options.live;
    struct us_build_id running = us_running_build_id(NULL);
    return id->size && us_build_id_equal(id, &running);
}

static bool find_kallsyms(struct us_store *store, const struct us_build_id *id)
{
    const struct us_store_options *options = &store->options;
    struct us_file *file = &store->kernel.file;
    if (options->kallsyms)
        return read_kallsyms(store, options->kallsyms);
    if (options->sealed && us_file_map(file, options->symfs, US_SEALED_KALLSYMS))
        return index_kallsyms(store, "the archive's kallsyms");
    /* The copy comes first: the kernel takes far longer to print its own. */
    if (!options->live && us_find_cached(store, id, "kallsyms", file) &&
        index_kallsyms(store, "the kallsyms in the build-id cache"))
        return true;
    return is_running(store, id) && read_kallsyms(store, "/proc/kallsyms");
}

/* A recording made with addresses hidden has no anchor, and is taken to be of the same boot. */
static bool has_anchor(const struct us_object *object)
{
    return object && object->key.anchor_address && object->key.anchor_symbol &&
           object->key.anchor_symbol[0];
}

static const struct us_kallsyms *kallsyms_of(struct us_store *store)
{
    struct us_kernel *kernel = &store->kernel;
    if (!us_once_begin(&kernel->loaded))
        return &kernel->kallsyms;
    pthread_mutex_lock(&store->lock);
    const struct us_object *object = kernel->object;
    pthread_mutex_unlock(&store->lock);

    struct us_build_id id = object ? object->key.build_id : (struct us_build_id){0};
    if (find_kallsyms(store, &id)) {
        uint64_t anchor;
        if (has_anchor(object) &&
            us_kallsyms_address(&kernel->kallsyms, object->key.anchor_symbol, &anchor))
            kernel->slide = object->key.anchor_address - anchor;
        us_store_note_file(store, US_SEALED_KALLSYMS, kernel->file.bytes);
    }
    us_once_end(&kernel->loaded);
    return &kernel->kallsyms;
}

void us_kernel_module_name(char name[NAME_MAX], const char *path)
{
    const char *base = us_base_name(path);
    base += base[0] == '[';
    snprintf(name, NAME_MAX, "%.*s", (int)strcspn(base, ".]"), base);
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
}

/* A copy of kallsyms may be from another boot, where the module was loaded elsewhere. */
static void place_module(struct us_object *object)
{
    struct us_store *store = object->store;
    char name[NAME_MAX];
    us_kernel_module_name(name, object->key.path);
    object->placement.module = us_store_intern(store, name, strlen(name));
    uint64_t first, start = object->key.anchor_address;
    if (!object->placement.module || !us_kallsyms_module_start(kallsyms_of(store), name, &first))
        return;
    bool same_place = !start || (!store->kernel.slide && first - start < MODULE_STUBS);
    object->placement.kallsyms = same_place ? 0 : start - first;
    object->placement.in_kallsyms = object->placement.kallsyms % PAGE == 0;
}

static bool is_guest(const struct us_object *object)
{
    return !strncmp(object->key.path, "[guest", strlen("[guest"));
}

static bool is_in_kallsyms(struct us_object *object)
{
    if (us_once_begin(&object->kernel_placed)) {
        const struct us_store_options *options = &object->store->options;
        if (object->key.kind == US_OBJECT_KERNEL_MODULE) {
            place_module(object);
        } else if (!is_guest(object) &&
                   (options->kallsyms || !options->vmlinux || !us_object_binary(object))) {
            object->placement.in_kallsyms = kallsyms_of(object->store)->ranges.count > 0;
            object->placement.kallsyms = object->store->kernel.slide;
        }
        us_once_end(&object->kernel_placed);
    }
    return object->placement.in_kallsyms;
}

/* The loader lays a module's code sections end to end, but for those that it frees after init. */
static uint64_t text_offset(const struct us_elf *module)
{
    uint64_t offset = 0;
    for (size_t i = 0; i < module->sections.count; i++) {
        const struct us_elf_section *section = &module->sections.items[i];
        if (!(section->flags & SHF_EXECINSTR) || !strncmp(section->name, ".init", strlen(".init")))
            continue;
        if (section->alignment > 1)
            offset = (offset + section->alignment - 1) & -section->alignment;
        if (!strcmp(section->name, ".text"))
            break;
        offset += section->size;
    }
    return offset;
}

static bool place_binary(struct us_object *object)
{
    if (is_guest(object) || !us_object_binary(object))
        return false;
    uint64_t anchor = 0;
    if (object->key.kind == US_OBJECT_KERNEL && !has_anchor(object))
        return true;
    if (object->key.kind == US_OBJECT_KERNEL &&
        !us_symtab_address(us_object_symtab(object), object->key.anchor_symbol, &anchor))
        return false;
    if (object->key.kind == US_OBJECT_KERNEL_MODULE)
        anchor = -text_offset(object->binary);
    object->placement.binary = object->key.anchor_address - anchor;
    return true;
}

static bool is_in_binary(struct us_object *object)
{
    if (us_once_begin(&object->binary_placed)) {
        object->binary_is_placed = place_binary(object);
        us_once_end(&object->binary_placed);
    }
    return object->binary_is_placed;
}

bool us_kernel_has_names(struct us_object *object)
{
    return is_in_kallsyms(object) || is_in_binary(object);
}

bool us_kernel_link_address(struct us_object *object, uint64_t *address)
{
    /* The debug sections of a module are not relocated. */
    if (object->key.kind != US_OBJECT_KERNEL || !is_in_binary(object))
        return false;
    *address -= object->placement.binary;
    return true;
}

static bool kallsyms_symbol(struct us_object *object, uint64_t address, struct us_symbol *symbol)
{
    struct us_kallsyms_entry entry;
    uint64_t shift = object->placement.kallsyms;
    if (!us_kallsyms_find(&object->store->kernel.kallsyms, address - shift, &entry))
        return false;
    /* Modules do not move with the kernel. */
    const char *module = object->placement.module;
    if (module ? !us_text_is(entry.module, module) : shift && !us_text_is(entry.module, ""))
        return false;
    symbol->name =
        us_store_intern(object->store, entry.name.at, (size_t)(entry.name.end - entry.name.at));
    symbol->start = entry.address + shift;
    return symbol->name;
}

bool us_kernel_symbol(struct us_object *object, struct us_code_address at, struct us_symbol *symbol)
{
    if (announced_symbol(object->store, at, symbol))
        return true;
    if (is_in_kallsyms(object))
        return kallsyms_symbol(object, at.address, symbol);
    struct us_function function;
    if (!is_in_binary(object) ||
        !us_symtab_find(us_object_symtab(object), at.address - object->placement.binary, &function,
                        &object->store->diagnostics))
        return false;
    *symbol = (struct us_symbol){function.name, function.start + object->placement.binary};
    return true;
}

void us_kernel_free(struct us_kernel *kernel)
{
    us_kallsyms_free(&kernel->kallsyms);
    us_file_close(&kernel->file);
    us_code_history_free(&kernel->announced);
}
