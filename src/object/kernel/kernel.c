#include "object/kernel/kernel.h"

#include "object/cache/save.h"
#include "object/elf_code.h"
#include "object/find/live.h"

#include <errno.h>
#include <stdio.h>

enum { PAGE = 4096, MODULE_STUBS = 64 << 10 };

#define TOO_LARGE "%s is not used: it is past the limit of %d MiB for kallsyms"

struct kernel_code {
    struct us_elf_code code;
    struct us_kernel *kernel;
    char module[NAME_MAX]; /* its name in kallsyms; empty for the kernel itself */
    struct us_once kallsyms_placed, binary_placed;
    bool in_kallsyms, in_binary;
    uint64_t kallsyms_shift, binary_shift; /* run-time addresses minus those in each */
};

void us_kernel_init(struct us_kernel *kernel, struct us_finder *finder)
{
    kernel->finder = finder;
    kernel->loaded = (struct us_once)US_ONCE_INIT;
}

bool us_kernel_announce(struct us_kernel *kernel, struct us_named_code code)
{
    code.name = us_finder_intern(kernel->finder, code.name, strlen(code.name));
    pthread_mutex_lock(&kernel->finder->lock);
    bool added = code.name && us_code_history_add(&kernel->announced, code);
    pthread_mutex_unlock(&kernel->finder->lock);
    atomic_store(&kernel->has_announced, true);
    return added;
}

static uint32_t announced_version(struct us_kernel *kernel, uint64_t address, uint64_t time)
{
    if (!atomic_load(&kernel->has_announced))
        return 0;
    pthread_mutex_lock(&kernel->finder->lock);
    uint32_t version = us_code_history_version(&kernel->announced, address, time);
    pthread_mutex_unlock(&kernel->finder->lock);
    return version;
}

static bool announced_symbol(struct us_kernel *kernel, struct us_code_address at,
                             struct us_symbol *symbol)
{
    uint32_t version = at.version ? at.version : announced_version(kernel, at.address, 0);
    if (!version)
        return false;
    pthread_mutex_lock(&kernel->finder->lock);
    const struct us_named_code *code = us_code_history_code(&kernel->announced, version);
    if (code)
        *symbol = (struct us_symbol){code->name, code->start};
    pthread_mutex_unlock(&kernel->finder->lock);
    return code;
}

/* Takes over the kernel's `file` if it has addresses; says why not otherwise. */
static bool index_kallsyms(struct us_kernel *kernel, const char *name)
{
    if (kernel->file.bytes.size > US_MAX_KALLSYMS)
        us_warn(&kernel->finder->diagnostics.warnings, TOO_LARGE, name, US_MAX_KALLSYMS >> 20);
    else if (!us_kallsyms_load(&kernel->kallsyms, kernel->file.bytes))
        us_no_memory(&kernel->finder->diagnostics);
    else if (kernel->kallsyms.ranges.count) {
        us_file_page_out(&kernel->file, kernel->file.bytes);
        return true;
    } else if (kernel->kallsyms.hidden)
        us_warn(&kernel->finder->diagnostics.warnings,
                "%s hides its addresses; copy /proc/kallsyms as root and pass it with --kallsyms",
                name);
    else
        us_warn(&kernel->finder->diagnostics.warnings,
                "%s has no lines of the form ADDRESS TYPE NAME", name);
    us_kallsyms_free(&kernel->kallsyms);
    us_file_close(&kernel->file);
    return false;
}

static bool read_kallsyms(struct us_kernel *kernel, const char *path)
{
    if (us_file_read(&kernel->file, path, US_MAX_KALLSYMS))
        return index_kallsyms(kernel, path);
    if (errno == EFBIG)
        us_warn(&kernel->finder->diagnostics.warnings, TOO_LARGE, path, US_MAX_KALLSYMS >> 20);
    else
        us_warn(&kernel->finder->diagnostics.warnings, "cannot read %s: %s", path, strerror(errno));
    return false;
}

static bool is_running(const struct us_kernel *kernel, const struct us_build_id *id)
{
    if (kernel->finder->options.live || kernel->finder->options.sealed)
        return kernel->finder->options.live;
    struct us_build_id running = us_running_build_id(NULL);
    const struct us_object *object = atomic_load(&kernel->object);
    return id->size ? us_build_id_equal(id, &running) : object && object->key.kernel_still_runs;
}

static bool find_kallsyms(struct us_kernel *kernel, const struct us_build_id *id)
{
    const struct us_store_options *options = &kernel->finder->options;
    struct us_file *file = &kernel->file;
    if (options->kallsyms)
        return read_kallsyms(kernel, options->kallsyms);
    if (options->sealed && us_file_map(file, options->symfs, US_SEALED_KALLSYMS))
        return index_kallsyms(kernel, "the archive's kallsyms");
    /* The copy comes first: the kernel takes far longer to print its own. */
    if (!options->live && us_find_cached(kernel->finder, id, "kallsyms", file) &&
        index_kallsyms(kernel, "the kallsyms in the build-id cache"))
        return true;
    return is_running(kernel, id) && read_kallsyms(kernel, "/proc/kallsyms");
}

/* A recording made with addresses hidden has no anchor, and is taken to be of the same boot. */
static bool has_anchor(const struct us_object *object)
{
    return object && object->key.anchor_address && object->key.anchor_symbol &&
           object->key.anchor_symbol[0];
}

static const struct us_kallsyms *kallsyms_of(struct us_kernel *kernel)
{
    if (!us_once_begin(&kernel->loaded))
        return &kernel->kallsyms;
    const struct us_object *object = atomic_load(&kernel->object);
    struct us_build_id id = object ? object->key.build_id : (struct us_build_id){0};
    if (find_kallsyms(kernel, &id)) {
        uint64_t anchor;
        if (has_anchor(object) &&
            us_kallsyms_address(&kernel->kallsyms, object->key.anchor_symbol, &anchor))
            kernel->slide = object->key.anchor_address - anchor;
        us_finder_note_file(kernel->finder, US_SEALED_KALLSYMS, kernel->file.bytes);
    }
    us_once_end(&kernel->loaded);
    return &kernel->kallsyms;
}

/* As the kernel spells it: "/lib/modules/6.1/a-b.ko.xz" and "[a_b]" both give "a_b". */
static void name_module(char name[NAME_MAX], const char *path)
{
    const char *base = us_base_name(path);
    base += base[0] == '[';
    snprintf(name, NAME_MAX, "%.*s", (int)strcspn(base, ".]"), base);
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
}

/* A copy of kallsyms may be from another boot, where the module was loaded elsewhere. */
static void place_module(struct kernel_code *self)
{
    uint64_t first, start = self->code.object.key.anchor_address;
    if (!us_kallsyms_module_start(kallsyms_of(self->kernel), self->module, &first))
        return;
    bool same_place = !start || (!self->kernel->slide && first - start < MODULE_STUBS);
    self->kallsyms_shift = same_place ? 0 : start - first;
    self->in_kallsyms = self->kallsyms_shift % PAGE == 0;
}

static bool is_guest(const struct us_object_key *key)
{
    return !strncmp(key->path, "[guest", strlen("[guest"));
}

static bool is_in_kallsyms(struct kernel_code *self)
{
    if (us_once_begin(&self->kallsyms_placed)) {
        const struct us_store_options *options = &self->kernel->finder->options;
        const struct us_object_key *key = &self->code.object.key;
        if (key->kind == US_OBJECT_KERNEL_MODULE) {
            place_module(self);
        } else if (!is_guest(key) &&
                   (options->kallsyms || !options->vmlinux || !us_elf_code_binary(&self->code))) {
            self->in_kallsyms = kallsyms_of(self->kernel)->ranges.count > 0;
            self->kallsyms_shift = self->kernel->slide;
        }
        us_once_end(&self->kallsyms_placed);
    }
    return self->in_kallsyms;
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

static bool place_binary(struct kernel_code *self)
{
    const struct us_object_key *key = &self->code.object.key;
    if (is_guest(key) || !us_elf_code_binary(&self->code))
        return false;
    uint64_t anchor;
    if (key->kind == US_OBJECT_KERNEL_MODULE)
        anchor = -text_offset(self->code.binary.elf);
    else if (!has_anchor(&self->code.object))
        return true;
    else if (!us_symtab_address(us_elf_code_symtab(&self->code), key->anchor_symbol, &anchor))
        return false;
    self->binary_shift = key->anchor_address - anchor;
    return true;
}

static bool is_in_binary(struct kernel_code *self)
{
    if (us_once_begin(&self->binary_placed)) {
        self->in_binary = place_binary(self);
        us_once_end(&self->binary_placed);
    }
    return self->in_binary;
}

static enum us_object_state state_of(struct us_object *object)
{
    struct kernel_code *self = (struct kernel_code *)object;
    return is_in_kallsyms(self) || is_in_binary(self) ? US_OBJECT_FOUND : US_OBJECT_MISSING;
}

static uint32_t version_at(struct us_object *object, uint64_t address, uint64_t time)
{
    return announced_version(((struct kernel_code *)object)->kernel, address, time);
}

static bool kallsyms_symbol(struct kernel_code *self, uint64_t address, struct us_symbol *symbol)
{
    struct us_kallsyms_entry entry;
    uint64_t shift = self->kallsyms_shift;
    if (!us_kallsyms_find(&self->kernel->kallsyms, address - shift, &entry))
        return false;
    /* Modules do not move with the kernel. */
    if ((self->module[0] || shift) && !us_text_is(entry.module, self->module))
        return false;
    const char *name = us_finder_intern(self->kernel->finder, entry.name.at,
                                        (size_t)(entry.name.end - entry.name.at));
    *symbol = (struct us_symbol){name, entry.address + shift};
    return name;
}

static bool symbol_at(struct us_object *object, struct us_code_address at, struct us_symbol *symbol)
{
    struct kernel_code *self = (struct kernel_code *)object;
    if (announced_symbol(self->kernel, at, symbol))
        return true;
    if (is_in_kallsyms(self))
        return kallsyms_symbol(self, at.address, symbol);
    struct us_function function;
    if (!is_in_binary(self) ||
        !us_elf_code_function(&self->code, at.address - self->binary_shift, &function))
        return false;
    *symbol = (struct us_symbol){function.name, function.start + self->binary_shift};
    return true;
}

static bool place(struct us_object *object, struct us_code_address *at)
{
    struct kernel_code *self = (struct kernel_code *)object;
    /* Neither the code nor the debug sections of a module are relocated. */
    if (at->version || object->key.kind != US_OBJECT_KERNEL || !is_in_binary(self))
        return false;
    at->address -= self->binary_shift;
    return true;
}

static size_t source_at(struct us_object *object, struct us_code_address at, bool want_lines,
                        struct us_source_line *lines)
{
    return place(object, &at) ? us_elf_code_source(object, at, want_lines, lines) : 0;
}

static struct us_build_id build_id_of(struct us_object *object)
{
    const char *module = ((struct kernel_code *)object)->module;
    return object->finder->options.live ? us_running_build_id(module[0] ? module : NULL)
                                        : us_elf_code_id(object);
}

static bool has_addresses(struct us_bytes kallsyms)
{
    struct us_cursor cursor = us_cursor_over(kallsyms, false);
    uint64_t address = 0;
    for (struct us_text line; !address && us_text_line(&cursor, &line);)
        us_text_hex(&line, &address);
    return address;
}

static bool save(struct us_object *object, struct us_saving *saving, struct us_error *error)
{
    if (object->key.kind == US_OBJECT_KERNEL_MODULE)
        return us_elf_code_save(object, saving, error);
    struct us_build_id id = us_running_build_id(NULL);
    struct us_file file;
    if ((atomic_exchange(&((struct kernel_code *)object)->kernel->is_saved, true) &&
         us_save_again(saving, id, "kallsyms")) ||
        !us_file_read(&file, "/proc/kallsyms", US_MAX_KALLSYMS))
        return true;
    bool saved = !has_addresses(file.bytes) ||
                 us_save_text(saving, "[kernel.kallsyms]", id, "kallsyms", file.bytes, error);
    us_file_close(&file);
    return saved;
}

struct us_object *us_kernel_code_create(struct us_kernel *kernel, const struct us_object_key *key)
{
    static const struct us_object_operations operations = {state_of,
                                                           symbol_at,
                                                           source_at,
                                                           save,
                                                           us_elf_code_finish,
                                                           .id = build_id_of,
                                                           .version = version_at,
                                                           .place = place};
    struct kernel_code *self = us_elf_code_create(sizeof *self, &operations, kernel->finder, key);
    if (!self)
        return NULL;
    struct us_object *object = &self->code.object;
    self->kernel = kernel;
    self->kallsyms_placed = self->binary_placed = (struct us_once)US_ONCE_INIT;
    if (key->kind == US_OBJECT_KERNEL_MODULE) {
        name_module(self->module, key->path);
        atomic_store(&kernel->is_saved, false);
    } else if (!is_guest(key) && !atomic_load(&kernel->object)) {
        object->references = 1; /* for good */
        atomic_store(&kernel->object, object);
    }
    return object;
}

void us_kernel_free(struct us_kernel *kernel)
{
    us_kallsyms_free(&kernel->kallsyms);
    us_file_close(&kernel->file);
    us_code_history_free(&kernel->announced);
}
