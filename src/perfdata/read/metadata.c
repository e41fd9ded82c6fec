#include "perfdata/read/metadata.h"

#include "source/bounds.h"
#include "source/format.h"

enum { DIALECT_FEATURES = 16, BUILD_ID_FIELD_SIZE = 24 };

bool us_metadata_reserve(struct us_metadata *metadata, uint64_t size, struct us_error *error)
{
    if (size > US_MAX_METADATA - metadata->bytes)
        return us_fail(error, US_ERROR_LIMIT, "%s has a larger header than the limit of %d MiB",
                       metadata->recording->name, US_MAX_METADATA >> 20);
    metadata->bytes += size;
    return true;
}

bool us_metadata_wants(struct us_metadata *metadata, uint64_t feature)
{
    if ((feature && feature < US_FEATURE_PERF_END) || feature == US_FEATURE_SIMPLEPERF_META)
        return true;
    bool known = feature - US_FEATURE_SIMPLEPERF < DIALECT_FEATURES ||
                 feature - US_FEATURE_HIPERF < DIALECT_FEATURES;
    if (!known && !metadata->unknown_features++)
        metadata->first_unknown_feature = feature;
    return false;
}

static void note_damage(struct us_metadata *metadata, uint32_t feature)
{
    if (!metadata->damaged_feature)
        metadata->damaged_feature = feature;
}

/* The earliest entries had no pid, which shows in where the kernel's name starts. */
static bool lacks_pids(struct us_bytes entries)
{
    static const char kernel[] = "[kernel.kallsyms]";
    size_t name = US_RECORD_HEADER_SIZE + BUILD_ID_FIELD_SIZE;
    return entries.size >= name + sizeof kernel &&
           memcmp(entries.data + name, kernel, sizeof kernel) == 0;
}

static bool read_binary(struct us_cursor *body, uint16_t misc, bool has_pid,
                        struct us_recorded_binary *binary)
{
    *binary = (struct us_recorded_binary){.cpu_mode = misc & PERF_RECORD_MISC_CPUMODE_MASK};
    binary->pid = has_pid ? (int32_t)us_read_u32(body) : -1;
    const uint8_t *id = us_read_bytes(body, BUILD_ID_FIELD_SIZE).data;
    binary->path = us_read_string(body);
    if (!id || body->failed)
        return false;
    static const uint8_t none[US_BUILD_ID_MAX];
    bool sized = (misc & US_MISC_BUILD_ID_SIZE) && id[US_BUILD_ID_MAX] < US_BUILD_ID_MAX;
    if (memcmp(id, none, sizeof none) != 0)
        binary->build_id.size = sized ? id[US_BUILD_ID_MAX] : US_BUILD_ID_MAX;
    memcpy(binary->build_id.bytes, id, binary->build_id.size);
    return true;
}

bool us_metadata_build_ids(struct us_metadata *metadata, struct us_bytes entries,
                           struct us_error *error)
{
    struct us_recording *recording = metadata->recording;
    struct us_cursor cursor = us_cursor_over(entries, recording->big_endian);
    bool has_pids = !lacks_pids(entries);
    while (us_cursor_left(&cursor)) {
        us_cursor_skip(&cursor, 4);
        uint16_t misc = us_read_u16(&cursor);
        uint64_t size = (uint64_t)us_read_u16(&cursor) - US_RECORD_HEADER_SIZE;
        struct us_cursor body = us_cursor_over(us_read_bytes(&cursor, size), cursor.big_endian);
        struct us_recorded_binary binary;
        if (!read_binary(&body, misc, has_pids, &binary))
            note_damage(metadata, US_FEATURE_BUILD_ID);
        else if (binary.build_id.size && !us_recording_add_binary(recording, &binary, error))
            return false;
    }
    return true;
}

static const char **text_field(struct us_recording *recording, uint32_t feature)
{
    switch (feature) {
    case US_FEATURE_HOSTNAME:
        return &recording->hostname;
    case US_FEATURE_OS_RELEASE:
        return &recording->kernel;
    case US_FEATURE_VERSION:
        return &recording->recorder_version;
    case US_FEATURE_ARCH:
        return &recording->arch;
    case US_FEATURE_CPU_NAME:
        return &recording->cpu;
    default:
        return NULL;
    }
}

static bool read_text(struct us_recording *recording, struct us_cursor *cursor, const char **field)
{
    struct us_bytes text = us_read_header_string(cursor);
    if (!text.size)
        return true;
    *field = us_arena_string(&recording->arena, (const char *)text.data, text.size);
    return *field;
}

static bool is_one_string(struct us_cursor cursor)
{
    us_read_header_string(&cursor);
    return !cursor.failed && !us_cursor_left(&cursor);
}

static bool read_command_line(struct us_recording *recording, struct us_cursor *cursor)
{
    /* A separator is shorter than the size field that it replaces. */
    char *line = us_arena_alloc(&recording->arena, cursor->size + 1), *end = line;
    if (!line)
        return false;
    for (uint32_t count = us_read_u32(cursor); count && !cursor->failed; count--) {
        struct us_bytes word = us_read_header_string(cursor);
        if (!word.size)
            continue;
        if (end > line)
            *end++ = ' ';
        end = mempcpy(end, word.data, word.size);
    }
    if (end > line)
        recording->command_line = line;
    return true;
}

bool us_metadata_feature(struct us_metadata *metadata, uint32_t feature, struct us_bytes bytes,
                         struct us_error *error)
{
    struct us_recording *recording = metadata->recording;
    if (feature == US_FEATURE_BUILD_ID)
        return us_metadata_build_ids(metadata, bytes, error);
    struct us_cursor cursor = us_cursor_over(bytes, recording->big_endian);
    const char **field = text_field(recording, feature);
    if (field && bytes.size && !read_text(recording, &cursor, field))
        return us_fail_memory(error);
    if (feature == US_FEATURE_COMMAND_LINE && is_one_string(cursor)) /* hiperf's */
        return read_text(recording, &cursor, &recording->command_line) || us_fail_memory(error);
    if (feature == US_FEATURE_COMMAND_LINE && !read_command_line(recording, &cursor))
        return us_fail_memory(error);
    if (feature == US_FEATURE_CPU_COUNT) {
        us_cursor_skip(&cursor, 4); /* those available, before those online */
        recording->cpu_count = us_read_u32(&cursor);
    }
    if (feature == US_FEATURE_ELF_MACHINE)
        recording->elf_machine = (uint16_t)us_read_u32(&cursor);
    if (feature == US_FEATURE_CLOCK_DATA) {
        us_cursor_skip(&cursor, 8); /* a version and the clock's id */
        uint64_t wall_time = us_read_u64(&cursor), clock_time = us_read_u64(&cursor);
        /* With CLOCK_REALTIME they can be equal, and zero would mean unknown. */
        recording->wall_offset = cursor.failed ? 0 : (wall_time - clock_time) | 1;
    }
    if (feature == US_FEATURE_VERSION && *field && strstr(*field, US_CUT_SHORT_MARK))
        recording->complete = false;
    if (!cursor.failed)
        return us_recording_add_feature(recording, feature, bytes, error);
    note_damage(metadata, feature);
    return true;
}

void us_metadata_free(struct us_metadata *metadata)
{
    us_map_free(&metadata->names_by_config);
    us_vec_free(&metadata->names);
}
