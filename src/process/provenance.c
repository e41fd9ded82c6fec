#include "process/provenance.h"

#include "source/format.h"
#include "sys/clock.h"
#include "sys/file.h"

#include <sys/utsname.h>

#define MILLISECOND INT64_C(1000000)
/* The usual distance between perf's own clock and CLOCK_MONOTONIC is well within this. */
#define CLOCK_DRIFT (1000 * MILLISECOND)

static void read_file_times(struct us_provenance *origin, const struct us_recording *recording)
{
    const struct us_feature *times = us_recording_feature(recording, US_FEATURE_SAMPLE_TIME);
    struct us_cursor cursor =
        us_cursor_over(times ? times->bytes : (struct us_bytes){0}, recording->big_endian);
    origin->first_time = us_read_u64(&cursor);
    origin->last_time = us_read_u64(&cursor);

    struct us_file_facts file;
    char header[PATH_MAX];
    if (!us_path_examine(&file, NULL, recording->name) &&
        !(us_path(header, "%s/data", recording->name) && us_path_examine(&file, NULL, header)))
        return;
    origin->created = file.born;
    origin->written = file.modified;
    origin->owner = file.owner;
    /* A copy is written faster than the samples came. */
    int64_t writing = file.modified - file.born;
    origin->is_original = file.born && writing > 10 * MILLISECOND &&
                          (uint64_t)writing >= origin->last_time - origin->first_time;
}

struct us_provenance us_provenance_of(const struct us_recording *recording,
                                      const struct us_store_options *options)
{
    struct us_provenance origin = {.wall_offset = recording->wall_offset};
    struct utsname here;
    if (options->live)
        return (struct us_provenance){
            .is_this_machine = true, .kernel_still_runs = true, .is_live = true};
    if (options->sealed)
        return origin;
    read_file_times(&origin, recording);
    if (uname(&here) != 0 || !recording->hostname ||
        strcmp(recording->hostname, here.nodename) != 0)
        return origin;
    origin.is_this_machine = !options->symfs;
    origin.kernel_still_runs =
        recording->kernel && !strcmp(recording->kernel, here.release) &&
        (!origin.written || origin.written > us_wall_time(CLOCK_BOOTTIME, 0));
    return origin;
}

static int64_t exact_time(const struct us_provenance *origin, uint64_t time)
{
    if (origin->is_live)
        return us_wall_time(CLOCK_MONOTONIC, time);
    return origin->wall_offset ? (int64_t)((time + origin->wall_offset) & INT64_MAX) : 0;
}

int64_t us_provenance_earliest(const struct us_provenance *origin, uint64_t time)
{
    if (!origin->is_this_machine || !time)
        return 0;
    int64_t exact = exact_time(origin, time);
    if (exact || origin->is_original)
        return exact ? exact : origin->created - CLOCK_DRIFT;
    /* Each of these can be too late: the one by drift, the other because the file is a copy. */
    int64_t by_clock = us_wall_time(CLOCK_MONOTONIC, time & INT64_MAX / 2);
    int64_t earliest = by_clock < origin->created ? by_clock : origin->created;
    return origin->kernel_still_runs && earliest > CLOCK_DRIFT ? earliest - CLOCK_DRIFT : 0;
}

int64_t us_provenance_latest(const struct us_provenance *origin, uint64_t time)
{
    if (!origin->is_this_machine)
        return 0;
    int64_t exact = time ? exact_time(origin, time) : 0;
    if (exact || !origin->written)
        return exact;
    /* The file was last written after its last sample. */
    time = time > origin->first_time ? time : origin->first_time;
    uint64_t before_end = origin->last_time > time ? origin->last_time - time : 0;
    return before_end < (uint64_t)origin->written ? origin->written - (int64_t)before_end : 0;
}

static bool is_another_inode(const struct us_recorded_file *recorded,
                             const struct us_file_facts *file)
{
    /* A file system that stacks others may put their number in the high bits. */
    return recorded->inode &&
           ((uint32_t)recorded->inode != (uint32_t)file->inode ||
            (recorded->generation && file->generation && recorded->generation != file->generation));
}

static bool shows_replacement(const struct us_provenance *origin, const struct us_mapping *mapping)
{
    bool at_its_path;
    const struct us_file_facts *file = us_object_file(mapping->object, &at_its_path);
    const struct us_recorded_file *recorded = &mapping->file;
    if (!file)
        return false;
    int64_t mapped = us_provenance_latest(origin, recorded->time);
    /* `cp -p` keeps the old time of modification, and a new hard link is a change too. */
    if (recorded->id == US_ID_IS_ABSENT)
        return is_another_inode(recorded, file) ||
               (mapped && (file->links == 1 ? file->changed : file->modified) > mapped);
    /* perf's cache holds a hard link, where it can, to the file whose id it listed. */
    if (!at_its_path)
        return recorded->id == US_ID_IS_LISTED_TWICE && file->device == recorded->device &&
               is_another_inode(recorded, file);
    /* The id is wrong only if this file took the place of the mapped one during the recording. */
    if (!origin->is_original || file->changed < origin->created || file->born > origin->written ||
        file->modified > origin->written)
        return false;
    return (is_another_inode(recorded, file) &&
            (file->device == recorded->device || recorded->id == US_ID_IS_LISTED_TWICE)) ||
           (mapped && file->modified > mapped);
}

bool us_was_replaced(const struct us_provenance *origin, const struct us_mapping *mapping)
{
    const struct us_recorded_file *recorded = &mapping->file;
    if (recorded->id == US_ID_IS_CERTAIN)
        return false;
    uint64_t tag = recorded->time ^ recorded->inode << 40 ^ recorded->inode >> 24;
    if (!origin->is_this_machine)
        return us_object_was_replaced(mapping->object, tag);
    bool replaced = shows_replacement(origin, mapping);
    if (replaced)
        us_object_note_replaced(mapping->object, tag);
    return replaced;
}
