#include "process/binaries.h"

#include <fnmatch.h>
#include <linux/perf_event.h>
#include <stdio.h>

void us_binaries_free(struct us_binaries *binaries)
{
    us_strings_free(&binaries->names);
    us_map_free(&binaries->listed);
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
        if (binary->cpu_mode == PERF_RECORD_MISC_GUEST_KERNEL ||
            binary->cpu_mode == PERF_RECORD_MISC_GUEST_USER)
            continue;
        uint32_t name = us_strings_number(&binaries->names, binary->path, strlen(binary->path));
        uint32_t *index = name == US_NONE ? NULL : us_map_at(&binaries->listed, name, 0);
        if (!index)
            return false;
        *index = (uint32_t)binaries->listed_count;
    }
    return true;
}

/* Unless `id` is set, takes it from the recording's list. False when memory runs out. */
static bool find_build_id(struct us_binaries *binaries, const char *path, struct us_build_id *id)
{
    if (id->size)
        return true;
    uint32_t name = us_strings_number(&binaries->names, path, strlen(path));
    if (name == US_NONE || !index_listed(binaries))
        return false;
    uint32_t index = us_map_get(&binaries->listed, name, 0);
    if (index != US_NONE)
        *id = binaries->recording->binaries.items[index].build_id;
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
    return !*path || starts_with(path, "/memfd:");
}

static bool fill(struct us_binaries *binaries, const struct us_mmap_fields *mmap, const char *name,
                 const struct us_object_key *key, struct us_mapping *mapping)
{
    bool wraps = mmap->length > UINT64_MAX - mmap->start;
    mapping->region.start = mmap->start;
    mapping->region.end = wraps ? UINT64_MAX : mmap->start + mmap->length;
    mapping->name = us_strings_intern(&binaries->names, name);
    mapping->object = key ? us_store_object(binaries->store, key) : NULL;
    return mapping->name && (mapping->object || !key);
}

static bool describe_generated(struct us_binaries *binaries, const struct us_mmap_fields *mmap,
                               struct us_mapping *mapping)
{
    char name[32];
    snprintf(name, sizeof name, "/tmp/perf-%u.map", mmap->pid);
    struct us_object_key key = {.kind = US_OBJECT_JIT, .path = name, .pid = mmap->pid};
    mapping->file_offset = mmap->start;
    mapping->generated = true;
    return fill(binaries, mmap, name, &key, mapping);
}

static bool describe_vdso(struct us_binaries *binaries, const struct us_arch *kernel,
                          const struct us_mmap_fields *mmap, struct us_mapping *mapping)
{
    struct us_object_key key = {
        .kind = US_OBJECT_VDSO, .path = mmap->path, .build_id = mmap->build_id, .pid = mmap->pid};
    /* Only a 32-bit task gets its vDSO below 4 GiB. */
    bool low = mmap->start <= UINT32_MAX;
    key.arch = kernel ? us_arch_of_task(kernel, low ? US_ABI_32 : US_ABI_64) : NULL;
    if ((low && !find_build_id(binaries, "[vdso32]", &key.build_id)) ||
        !find_build_id(binaries, mmap->path, &key.build_id))
        return false;
    /* perf lists its own vDSO for a 32-bit task too. */
    if (!key.build_id.size || key.arch != kernel)
        key.kernel_release = binaries->recording->kernel;
    return fill(binaries, mmap, mmap->path, &key, mapping);
}

bool us_describe_user_mapping(struct us_binaries *binaries, const struct us_arch *kernel,
                              const struct us_mmap_fields *mmap, struct us_mapping *mapping)
{
    const char *path = mmap->path;
    if (is_anonymous(path) && !mmap->build_id.size)
        return describe_generated(binaries, mmap, mapping);
    if (strcmp(path, "[vdso]") == 0)
        return describe_vdso(binaries, kernel, mmap, mapping);
    if (path[0] == '[')
        return fill(binaries, mmap, path, NULL, mapping);
    if (strstr(path, "jit-") && fnmatch("*/jit-[0-9]*.dump", path, 0) == 0)
        return describe_generated(binaries, mmap, mapping) &&
               us_object_add_jitdump(mapping->object, path);

    struct us_object_key key = {.kind = US_OBJECT_FILE,
                                .path = path,
                                .build_id = mmap->build_id,
                                .inode = mmap->inode,
                                .start = mmap->start,
                                .end = mmap->start + mmap->length,
                                .pid = mmap->pid};
    mapping->file_offset = mmap->file_offset;
    return find_build_id(binaries, path, &key.build_id) &&
           fill(binaries, mmap, path, &key, mapping);
}

bool us_describe_kernel_mapping(struct us_binaries *binaries, const struct us_mmap_fields *mmap,
                                struct us_mapping *mapping)
{
    struct us_object_key key = {.kind = US_OBJECT_KERNEL_MODULE,
                                .path = mmap->path,
                                .build_id = mmap->build_id,
                                .anchor_address = mmap->start};
    bool is_module = !starts_with(mmap->path, "[kernel.kallsyms") &&
                     (mmap->path[0] == '/' || mmap->path[0] == '[');
    if (!is_module) {
        const char *bracket = strchr(mmap->path, ']');
        key.kind = US_OBJECT_KERNEL;
        key.path = US_KERNEL_NAME;
        key.anchor_symbol = bracket && bracket[1] ? bracket + 1 : NULL;
        key.anchor_address = key.anchor_symbol ? mmap->file_offset : 0;
    }
    if (!find_build_id(binaries, key.path, &key.build_id))
        return false;
    if (!is_module)
        find_vmlinux_build_id(binaries->recording, &key.build_id);
    mapping->file_offset = mmap->start;
    return fill(binaries, mmap, key.path, &key, mapping);
}

/* A 32-bit recorder on a 64-bit kernel may name either, so the test runs both ways. */
static bool can_run(const struct us_arch *kernel, const struct us_arch *binary)
{
    return !kernel || kernel == binary || us_arch_of_task(kernel, US_ABI_32) == binary ||
           us_arch_of_task(binary, US_ABI_32) == kernel;
}

struct us_resolution us_resolve_mapping(const struct us_mapping *mapping,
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
    if (state == US_OBJECT_MISMATCH)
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
