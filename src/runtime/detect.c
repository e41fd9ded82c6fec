#include "runtime/detect.h"

#include "elf/elf.h"
#include "runtime/cpython/cpython.h"
#include "runtime/hotspot/hotspot.h"
#include "runtime/v8/v8.h"
#include "sys/file.h"

#include <inttypes.h>

static const struct us_runtime *const runtimes[] = {&us_cpython, &us_hotspot, &us_v8};

enum { MOST_EXPORTS = 4096 };

bool us_may_be_runtime(const char *path)
{
    if (path[0] != '/' || path[1] == '/')
        return false;
    const char *name = us_base_name(path);
    for (size_t i = 0; i < US_COUNT_OF(runtimes); i++)
        if (!strncmp(name, "lib", strlen("lib")) && strstr(name, runtimes[i]->library))
            return true;
    return !strstr(name, ".so");
}

static bool parse(struct us_elf *elf, const struct us_file *file,
                  const struct us_mapped_file *mapped)
{
    struct us_error ignored;
    if (us_elf_parse(elf, file->bytes, mapped->path, &ignored) &&
        (mapped->build_id.size ? us_build_id_equal(&mapped->build_id, &elf->build_id)
                               : !mapped->inode || mapped->inode == file->facts.inode))
        return true;
    us_elf_release(elf);
    return false;
}

/* The process may be in a container, and the file may have been replaced since it was mapped. */
static bool open_mapped(const struct us_mapped_file *mapped, struct us_file *file,
                        struct us_elf *elf)
{
    char root[PATH_MAX], link[PATH_MAX], program[PATH_MAX];
    us_path(root, "/proc/%" PRIu32 "/root", mapped->pid);
    us_path(link, "/proc/%" PRIu32 "/map_files/%" PRIx64 "-%" PRIx64, mapped->pid, mapped->start,
            mapped->start + mapped->length);
    us_path(program, "/proc/%" PRIu32 "/exe", mapped->pid);
    const char *const places[][2] = {
        {root, mapped->path}, {NULL, link}, {NULL, program}, {NULL, mapped->path}};
    for (size_t i = 0; i < US_COUNT_OF(places); i++) {
        if (us_file_map(file, places[i][0], places[i][1]) && parse(elf, file, mapped))
            return true;
        us_file_close(file);
    }
    return false;
}

static bool find_extent(const struct us_elf *elf, const struct us_mapped_file *mapped,
                        uint64_t *bias, struct us_detected *found)
{
    bool has_code = false;
    uint64_t low = UINT64_MAX, high = 0;
    for (size_t i = 0; i < elf->segments.count; i++) {
        const struct us_elf_segment *segment = &elf->segments.items[i];
        if (segment->type != PT_LOAD)
            continue;
        low = segment->address < low ? segment->address : low;
        high = segment->address + segment->memory_size;
        if (!has_code && (segment->flags & PF_X) &&
            segment->offset < mapped->file_offset + mapped->length &&
            mapped->file_offset < segment->offset + segment->file_size) {
            *bias = mapped->start - mapped->file_offset + segment->offset - segment->address;
            has_code = true;
        }
    }
    found->start = low + *bias;
    found->end = high + *bias;
    return has_code;
}

static bool is_wanted(const char *name)
{
    for (size_t i = 0; i < US_COUNT_OF(runtimes); i++)
        for (const char *const *prefix = runtimes[i]->export_prefixes; *prefix; prefix++)
            if (name[0] == (*prefix)[0] && !strncmp(name, *prefix, strlen(*prefix)))
                return true;
    return false;
}

static size_t list_exports(const struct us_elf *elf, uint32_t section, uint64_t bias,
                           struct us_export *exports)
{
    struct us_elf_symbols table = us_elf_symbols(elf, us_elf_section_of_type(elf, section));
    size_t count = 0;
    for (size_t i = 0; i < table.count && count < MOST_EXPORTS; i++) {
        struct us_elf_symbol symbol = us_elf_symbol(&table, i);
        const char *name = us_string_at(table.strings, symbol.name);
        if (symbol.section == SHN_UNDEF || !name || !is_wanted(name))
            continue;
        struct us_bytes bytes = us_elf_loaded(elf, symbol.value);
        bytes.size = bytes.size < symbol.size ? bytes.size : (size_t)symbol.size;
        exports[count++] = (struct us_export){name, symbol.value + bias, symbol.size, bytes};
    }
    return count;
}

/* False when memory runs out. */
static bool recognize(const struct us_exports *exports, struct us_detected *found)
{
    for (size_t i = 0; exports->count && i < US_COUNT_OF(runtimes); i++) {
        found->layout = calloc(1, runtimes[i]->layout_size);
        if (!found->layout)
            return false;
        if (runtimes[i]->recognize(exports, found->arch, found->layout, &found->gap)) {
            found->runtime = runtimes[i];
            return true;
        }
        free(found->layout);
        found->layout = NULL;
    }
    return true;
}

/* Some builds of a runtime keep to themselves a few of the symbols that others export. */
static bool examine(const struct us_elf *elf, uint64_t bias, struct us_export *items,
                    struct us_detected *found)
{
    struct us_exports exports = {items, list_exports(elf, SHT_DYNSYM, bias, items), elf, bias};
    if (!recognize(&exports, found))
        return false;
    if (!found->layout || !found->gap)
        return true;
    exports.count = list_exports(elf, SHT_SYMTAB, bias, items);
    memset(found->layout, 0, found->runtime->layout_size);
    if (!found->runtime->recognize(&exports, found->arch, found->layout, &found->gap))
        found->gap = US_GAP_UNSUPPORTED;
    return true;
}

enum us_detection us_detect_runtime(const struct us_mapped_file *mapped, struct us_detected *found)
{
    struct us_file file = {0};
    struct us_elf elf;
    *found = (struct us_detected){0};
    if (!open_mapped(mapped, &file, &elf))
        return US_DETECTION_NO_FILE;
    uint64_t bias = 0;
    struct us_export *exports = malloc(MOST_EXPORTS * sizeof *exports);
    found->arch = us_arch_by_elf(elf.machine, elf.is_64_bit, elf.big_endian);
    bool has_memory = exports && (!found->arch || !find_extent(&elf, mapped, &bias, found) ||
                                  examine(&elf, bias, exports, found));
    free(exports);
    us_elf_release(&elf);
    us_file_close(&file);
    return has_memory ? US_DETECTION_DONE : US_DETECTION_NO_MEMORY;
}

bool us_detected_copy(struct us_detected *found, uint64_t shift)
{
    const void *original = found->layout;
    if (!(found->layout = malloc(found->runtime->layout_size)))
        return false;
    found->runtime->relocate(memcpy(found->layout, original, found->runtime->layout_size), shift);
    found->start += shift;
    found->end += shift;
    return true;
}
