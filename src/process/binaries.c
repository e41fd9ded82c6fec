#include "process/binaries.h"

#include "object/find/live.h"
#include "object/own_id.h"
#include "process/copied_text.h"

#include <fnmatch.h>
#include <linux/perf_event.h>
#include <stdio.h>

void us_binaries_free(struct us_binaries *binaries)
{
    us_strings_free(&binaries->names);
    us_map_free(&binaries->listed);
    us_map_free(&binaries->relisted);
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool index_listed(struct us_binaries *binaries)
{
    for (; binaries->listed_count < binaries->recording->binaries.count; binaries->listed_count++) {
        const struct us_recorded_binary *binary =
            &binaries->recording->binaries.items[binaries->listed_count];
        /* `perf inject` labels some of the host's as a guest's, but leaves them the host's pid. */
        if (binary->pid != -1 && (binary->cpu_mode == PERF_RECORD_MISC_GUEST_KERNEL ||
                                  binary->cpu_mode == PERF_RECORD_MISC_GUEST_USER))
            continue;
        uint32_t name = us_strings_number(&binaries->names, binary->path, strlen(binary->path));
        uint32_t *index = name == US_NONE ? NULL : us_map_at(&binaries->listed, name, 0);
        uint32_t *again =
            index && *index != US_NONE ? us_map_at(&binaries->relisted, name, 0) : index;
        if (!again)
            return false;
        *again = 0;
        *index = (uint32_t)binaries->listed_count;
    }
    return true;
}

/* Unless `id` is set, takes it from the recording's list, and says so in `file`, which may be null.
 * False when memory runs out. */
static bool find_build_id(struct us_binaries *binaries, const char *path, struct us_build_id *id,
                          struct us_recorded_file *file)
{
    if (id->size || binaries->origin.is_live)
        return true;
    uint32_t name = us_strings_number(&binaries->names, path, strlen(path));
    if (name == US_NONE || !index_listed(binaries))
        return false;
    uint32_t index = us_map_get(&binaries->listed, name, 0);
    if (index != US_NONE)
        *id = binaries->recording->binaries.items[index].build_id;
    if (file)
        file->id = !id->size                                             ? US_ID_IS_ABSENT
                   : us_map_get(&binaries->relisted, name, 0) == US_NONE ? US_ID_IS_LISTED
                                                                         : US_ID_IS_LISTED_TWICE;
    return true;
}

/* perf lists the kernel under the path of vmlinux when it found one. */
static void find_vmlinux_build_id(const struct us_recording *recording, struct us_build_id *id)
{
    for (size_t i = 0; i < recording->binaries.count && !id->size; i++) {
        const struct us_recorded_binary *binary = &recording->binaries.items[i];
        if (binary->cpu_mode == PERF_RECORD_MISC_KERNEL && strstr(binary->path, "vmlinux"))
            *id = binary->build_id;
    }
}

static bool is_anonymous(const char *path)
{
    static const char *const prefixes[] = {
        "//anon", "/dev/zero", "/anon_hugepage", "/SYSV", "[heap]", "[stack", "[anon",
    };
    for (size_t i = 0; i < US_COUNT_OF(prefixes); i++)
        if (starts_with(path, prefixes[i]))
            return true;
    return !*path;
}

static void learn_origin(struct us_binaries *binaries)
{
    if (!binaries->knows_origin)
        binaries->origin = us_provenance_of(binaries->recording, us_store_options(binaries->store));
    binaries->knows_origin = true;
}

/* `object` may be null. A live machine sees new names without end, so it keeps none of objects. */
static bool fill(struct us_binaries *binaries, const struct us_mmap_fields *mmap, const char *name,
                 struct us_object *object, struct us_mapping *mapping)
{
    bool wraps = mmap->length > UINT64_MAX - mmap->start;
    mapping->region.start = mmap->start;
    mapping->region.end = wraps ? UINT64_MAX : mmap->start + mmap->length;
    mapping->name = object && binaries->origin.is_live ? us_object_key(object)->path
                                                       : us_strings_intern(&binaries->names, name);
    mapping->object = us_object_retain(object);
    return mapping->name;
}

static bool fill_by_key(struct us_binaries *binaries, const struct us_mmap_fields *mmap,
                        const struct us_object_key *key, struct us_mapping *mapping)
{
    struct us_object *object = us_store_object(binaries->store, key);
    return object && fill(binaries, mmap, key->path, object, mapping);
}

static bool describe_generated(struct us_binaries *binaries, const struct us_mapper *mapper,
                               const struct us_mmap_fields *mmap, struct us_mapping *mapping)
{
    const struct us_provenance *origin = &binaries->origin;
    const struct us_task *process = mapper->process;
    char name[32];
    snprintf(name, sizeof name, "/tmp/perf-%u.map", mmap->pid);
    struct us_object_key key = {
        .kind = US_OBJECT_JIT,
        .path = name,
        .build_id = mmap->own_id,
        .pid = mmap->pid,
        .process = {.life = origin->is_live ? process->life : process->born,
                    .born = us_provenance_earliest(origin, process->born),
                    .recorded = origin->is_this_machine ? origin->written : 0,
                    .recorded_by = origin->owner}};
    mapping->file_offset = mmap->start;
    mapping->generated = true;
    mapping->file = (struct us_recorded_file){0};
    if (!fill_by_key(binaries, mmap, &key, mapping))
        return false;
    if (process->maps_python)
        us_object_expect_python(mapping->object);
    return true;
}

/* Code that no binary backs. */
static bool describe_memory(struct us_binaries *binaries, const struct us_mapper *mapper,
                            const struct us_mmap_fields *mmap, struct us_mapping *mapping)
{
    const struct us_mapping *file =
        us_find_copied_text(mapper->process, mmap, binaries->origin.is_live);
    if (!file)
        return describe_generated(binaries, mapper, mmap, mapping);
    uint64_t distance = mmap->start - file->region.start;
    mapping->file_offset = file->file_offset + distance;
    mapping->file = file->file;
    if (!fill(binaries, mmap, file->name, file->object, mapping))
        return false;
    /* A huge page may start before the file does. */
    if ((int64_t)mapping->file_offset < 0) {
        mapping->region.start -= mapping->file_offset;
        mapping->file_offset = 0;
    }
    return true;
}

static bool describe_vdso(struct us_binaries *binaries, const struct us_arch *kernel,
                          const struct us_mmap_fields *mmap, struct us_mapping *mapping)
{
    struct us_object_key key = {
        .kind = US_OBJECT_VDSO, .path = "[vdso]", .build_id = mmap->build_id, .pid = mmap->pid};
    /* Only a 32-bit task gets its vDSO below 4 GiB. */
    bool low = mmap->start <= UINT32_MAX;
    key.arch = kernel ? us_arch_of_task(kernel, low ? US_ABI_32 : US_ABI_64) : NULL;
    if ((low && !find_build_id(binaries, "[vdso32]", &key.build_id, NULL)) ||
        !find_build_id(binaries, key.path, &key.build_id, NULL))
        return false;
    /* perf lists its own vDSO for a 32-bit task too. */
    if (!key.build_id.size || key.arch != kernel)
        key.kernel_release = binaries->recording->kernel;
    key.kernel_still_runs = binaries->origin.kernel_still_runs;
    return fill_by_key(binaries, mmap, &key, mapping);
}

static bool is_deleted(const char *path)
{
    return strstr(path, " (deleted)");
}

/* JITs map a file twice, to write through one mapping and run through the other. */
static enum us_file_role role_of(const struct us_binaries *binaries, struct us_object *object,
                                 const struct us_mmap_fields *mmap, uint64_t *member_offset)
{
    bool live = binaries->origin.is_live;
    /* Most that perf leaves without an id are libraries that had no samples. */
    enum us_file_role role = live || !strstr(mmap->path, ".so")
                                 ? us_object_role(object, mmap->file_offset, member_offset)
                                 : US_FILE_IS_BINARY;
    if (role == US_FILE_IS_DATA)
        return live || mmap->shared ? role : US_FILE_IS_BINARY;
    bool is_in_memory =
        starts_with(mmap->path, "/memfd:") || (mmap->shared && is_deleted(mmap->path));
    return role == US_FILE_IS_BINARY && is_in_memory &&
                   (!live || us_object_state(object) != US_OBJECT_FOUND)
               ? US_FILE_IS_DATA
               : role;
}

static bool describe_file(struct us_binaries *binaries, const struct us_mapper *mapper,
                          const struct us_mmap_fields *mmap, struct us_mapping *mapping)
{
    struct us_object_key key = {
        .kind = US_OBJECT_FILE,
        .path = mmap->path,
        .build_id = mmap->own_id.size ? mmap->own_id : mmap->build_id,
        .pid = mmap->pid,
        .member_offset = mmap->member_offset,
        .mapping = {mmap->start, mmap->start + mmap->length, mmap->inode, mmap->generation,
                    binaries->origin.is_live ? us_provenance_latest(&binaries->origin, mapper->time)
                                             : 0,
                    mapper->pin}};
    mapping->file = (struct us_recorded_file){mmap->device, mmap->inode, mapper->time,
                                              .generation = mmap->generation};
    struct us_object *object = find_build_id(binaries, key.path, &key.build_id, &mapping->file)
                                   ? us_store_object(binaries->store, &key)
                                   : NULL;
    if (!object)
        return false;
    enum us_file_role role = key.build_id.size || key.member_offset
                                 ? US_FILE_IS_BINARY
                                 : role_of(binaries, object, mmap, &key.member_offset);
    if (role == US_FILE_IS_DATA)
        return describe_memory(binaries, mapper, mmap, mapping);
    mapping->file_offset = mmap->file_offset - key.member_offset;
    return role == US_FILE_HOLDS_BINARY ? fill_by_key(binaries, mmap, &key, mapping)
                                        : fill(binaries, mmap, key.path, object, mapping);
}

bool us_describe_user_mapping(struct us_binaries *binaries, const struct us_mapper *mapper,
                              const struct us_mmap_fields *mmap, struct us_mapping *mapping)
{
    const char *path = mmap->path;
    learn_origin(binaries);
    if (strstr(path, "jit-") && fnmatch("*/jit-[0-9]*.dump", path, 0) == 0)
        return describe_generated(binaries, mapper, mmap, mapping) &&
               us_object_add_jitdump(mapping->object, path);
    if (us_is_jit_id(&mmap->own_id))
        return describe_generated(binaries, mapper, mmap, mapping);
    if (is_anonymous(path) && !mmap->build_id.size)
        return describe_memory(binaries, mapper, mmap, mapping);
    /* `perf inject` names it after the temporary copy that it made. */
    if (strcmp(path, "[vdso]") == 0 || starts_with(path, "/tmp/perf-vdso.so-"))
        return describe_vdso(binaries, mapper->kernel, mmap, mapping);
    if (path[0] == '[')
        return fill(binaries, mmap, path, NULL, mapping);
    return describe_file(binaries, mapper, mmap, mapping);
}

/* The recorded build id settles it, whatever the machine is called. */
static void learn_kernel(struct us_binaries *binaries, const struct us_build_id *id)
{
    if (!id->size || binaries->knows_kernel || us_store_options(binaries->store)->sealed)
        return;
    struct us_build_id running = us_running_build_id(NULL);
    if (running.size)
        binaries->origin.kernel_still_runs = us_build_id_equal(id, &running);
    binaries->knows_kernel = true;
}

bool us_describe_kernel_mapping(struct us_binaries *binaries, const struct us_mmap_fields *mmap,
                                struct us_mapping *mapping)
{
    struct us_object_key key = {.kind = US_OBJECT_KERNEL_MODULE,
                                .path = mmap->path,
                                .build_id = mmap->build_id,
                                .anchor_address = mmap->start};
    learn_origin(binaries);
    bool is_module = !starts_with(mmap->path, "[kernel.kallsyms") &&
                     (mmap->path[0] == '/' || mmap->path[0] == '[');
    if (!is_module) {
        const char *bracket = strchr(mmap->path, ']');
        key.kind = US_OBJECT_KERNEL;
        key.path = US_KERNEL_NAME;
        key.anchor_symbol = bracket && bracket[1] ? bracket + 1 : NULL;
        key.anchor_address = key.anchor_symbol ? mmap->file_offset : 0;
        if (!key.anchor_symbol && mmap->build_id.size) { /* `perf inject` drops the name */
            key.anchor_symbol = "_text";
            key.anchor_address = mmap->start;
        }
        key.kernel_release = binaries->recording->kernel;
    }
    if (!find_build_id(binaries, key.path, &key.build_id, NULL))
        return false;
    if (!is_module) {
        find_vmlinux_build_id(binaries->recording, &key.build_id);
        learn_kernel(binaries, &key.build_id);
        key.kernel_still_runs = binaries->origin.kernel_still_runs;
    }
    mapping->file_offset = mmap->start;
    return fill_by_key(binaries, mmap, &key, mapping);
}

/* A 32-bit recorder on a 64-bit kernel may name either, so the test runs both ways. */
static bool can_run(const struct us_arch *kernel, const struct us_arch *binary)
{
    return !kernel || kernel == binary || us_arch_of_task(kernel, US_ABI_32) == binary ||
           us_arch_of_task(binary, US_ABI_32) == kernel;
}

struct us_resolution us_resolve_mapping(const struct us_binaries *binaries,
                                        const struct us_mapping *mapping,
                                        const struct us_arch *kernel)
{
    struct us_object *object = mapping->object;
    struct us_resolution result = {.kind = US_REGION_ANONYMOUS,
                                   .bias = mapping->region.start - mapping->file_offset};
    if (!object) {
        if (strcmp(mapping->name, "[sigpage]") == 0)
            result.kind = US_REGION_SIGNAL_PAGE;
        return result;
    }
    enum us_object_kind kind = us_object_key(object)->kind;
    if (kind != US_OBJECT_FILE && kind != US_OBJECT_VDSO) {
        result.has_names = true;
        return result;
    }
    enum us_object_state state = us_object_state(object);
    result.kind = state == US_OBJECT_MISSING ? US_REGION_NO_BINARY : US_REGION_WRONG_BINARY;
    if (kind == US_OBJECT_VDSO)
        result.kind = US_REGION_NO_VDSO;
    if (state == US_OBJECT_MISMATCH || us_was_replaced(&binaries->origin, mapping))
        return result;

    /* Without a build id, a file for another CPU or with no code at that offset gives it away. */
    struct us_module *module = us_object_module(object);
    uint64_t bias;
    if ((module && !can_run(kernel, module->arch)) ||
        !us_object_bias(object, mapping->region.start, mapping->region.end - mapping->region.start,
                        mapping->file_offset, &bias))
        return result;
    if (state == US_OBJECT_MISSING) /* but its debug file is there */
        return (struct us_resolution){result.kind, NULL, bias, true};
    return (struct us_resolution){module ? US_REGION_MODULE : US_REGION_ANONYMOUS, module, bias,
                                  true};
}
