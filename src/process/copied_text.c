#include "process/copied_text.h"

#include "object/find/live.h"

enum { HUGE_PAGE = 2 << 20, LARGEST_PAGE = 64 << 10, PROBES = 4, PROBE_SIZE = 256 };

enum likeness { UNKNOWN, ALIKE, UNLIKE };

/* Breakpoints and relocations change a few bytes, and the copy may not have been filled yet. */
static enum likeness compare_with_process(uint32_t pid, uint64_t address, struct us_bytes code)
{
    size_t size = code.size < PROBE_SIZE ? code.size : PROBE_SIZE, filled = 0, equal = 0;
    for (size_t probe = 0; probe < PROBES; probe++) {
        uint8_t seen[PROBE_SIZE];
        size_t offset = (code.size - size) / (PROBES - 1) * probe;
        if (!us_live_memory(pid, address + offset, seen, size))
            return UNKNOWN;
        for (size_t i = 0; i < size; i++) {
            filled += seen[i] != 0;
            equal += seen[i] && seen[i] == code.data[offset + i];
        }
    }
    return !filled ? UNKNOWN : equal * 4 >= filled * 3 ? ALIKE : UNLIKE;
}

static bool is_huge(const struct us_mmap_fields *mmap)
{
    return (mmap->start | mmap->length) % HUGE_PAGE == 0;
}

/* Whether `mmap` is a part of [start, end), give or take its own rounding to pages. */
static bool lies_in(const struct us_mmap_fields *mmap, uint64_t start, uint64_t end)
{
    uint64_t page = is_huge(mmap) ? HUGE_PAGE : LARGEST_PAGE, last = mmap->start + mmap->length - 1;
    return mmap->start < end && last >= start && mmap->start / page >= start / page &&
           last / page <= (end - 1) / page;
}

static bool is_copy_of(const struct us_mapping *file, const struct us_task *process,
                       const struct us_mmap_fields *mmap, bool live)
{
    if (!file || !file->object || us_object_key(file->object)->kind != US_OBJECT_FILE)
        return false;
    /* Nobody unloads the program itself, and no JIT has a use for exactly a library's huge pages.
     */
    bool is_likely =
        is_huge(mmap) || (process->program && process->program->object == file->object);
    /* Another file there is another library, though it may be gone by the time that we look. */
    if (!is_likely && (!live || mmap->inode))
        return false;
    const struct us_region *region = &file->region;
    const struct us_module *module = us_object_module(file->object);
    uint64_t bias;
    if (!module || !us_object_bias(file->object, region->start, region->end - region->start,
                                   file->file_offset, &bias))
        return is_likely && lies_in(mmap, region->start, region->end);
    for (size_t i = 0; i < module->segment_count; i++) {
        const struct us_segment *segment = &module->segments[i];
        uint64_t start = segment->address + bias, end = start + segment->bytes.size;
        if (!segment->executable || !lies_in(mmap, start, end))
            continue;
        uint64_t first = mmap->start > start ? mmap->start : start;
        end = mmap->start + mmap->length < end ? mmap->start + mmap->length : end;
        struct us_bytes code = {segment->bytes.data + (first - start), (size_t)(end - first)};
        enum likeness likeness = live ? compare_with_process(mmap->pid, first, code) : UNKNOWN;
        return likeness == UNKNOWN ? is_likely : likeness == ALIKE;
    }
    return false;
}

const struct us_mapping *us_find_copied_text(const struct us_task *process,
                                             const struct us_mmap_fields *mmap, bool live)
{
    if (!mmap->length || mmap->length > UINT64_MAX - mmap->start)
        return NULL;
    /* Of a process that was found running, only the rest of the file's mapping is there. */
    const struct us_mapping *candidates[] = {us_maps_find(process->maps, mmap->start),
                                             us_maps_find(process->maps, mmap->start - 1),
                                             process->program};
    for (size_t i = 0; i < US_COUNT_OF(candidates); i++)
        if (is_copy_of(candidates[i], process, mmap, live))
            return candidates[i];
    return NULL;
}
