#include "perfdata/write/describe.h"

#include "source/attr.h"
#include "source/layout.h"

#include <limits.h>
#include <stdio.h>

enum {
    USUAL_ATTR_SIZE = 128, /* perf 6.1 refuses more, and misplaces a pipe's ids after less */
    STRING_ALIGNMENT = 64,
    LARGEST_RECORD = US_RECORD_MAX & ~7,
    COMPRESSION_ZSTD = 1,
};

static size_t attr_size_of(const struct us_event *event)
{
    size_t size = event->raw_attr.size;
    while (size > USUAL_ATTR_SIZE && !event->raw_attr.data[size - 1])
        size--;
    return size > USUAL_ATTR_SIZE ? us_align8(size) : USUAL_ATTR_SIZE;
}

static size_t attr_size(const struct us_recording *recording)
{
    size_t most = USUAL_ATTR_SIZE;
    for (size_t i = 0; i < recording->events.count; i++) {
        size_t size = attr_size_of(recording->events.items[i]);
        most = size > most ? size : most;
    }
    return most;
}

static void encode_attr(struct us_encoder *encoder, const struct us_description *description,
                        size_t index, size_t size)
{
    us_attr_encode(encoder, &description->attrs.items[index],
                   description->recording->events.items[index]->raw_attr, size);
}

static void encode_ids(struct us_encoder *encoder, const struct us_event *event, size_t most)
{
    for (size_t i = 0; i < event->ids.count && i < most; i++)
        us_encode_u64(encoder, event->ids.items[i]);
}

void us_describe_attrs(struct us_encoder *encoder, const struct us_description *description,
                       uint64_t offset, struct us_header_layout *layout)
{
    const struct us_recording *recording = description->recording;
    size_t size = attr_size(recording), start = encoder->bytes.count;
    for (size_t i = 0; i < description->attrs.count; i++)
        encode_ids(encoder, recording->events.items[i], SIZE_MAX);
    layout->attr_entry_size = size + US_SECTION_SIZE;
    layout->attrs_offset = offset + encoder->bytes.count - start;
    layout->attrs_size = description->attrs.count * layout->attr_entry_size;
    for (size_t i = 0; i < description->attrs.count; i++) {
        uint64_t ids_size = 8 * (uint64_t)recording->events.items[i]->ids.count;
        encode_attr(encoder, description, i, size);
        us_encode_u64(encoder, offset);
        us_encode_u64(encoder, ids_size);
        offset += ids_size;
    }
}

static size_t padded_size(size_t length)
{
    return (length / STRING_ALIGNMENT + 1) * STRING_ALIGNMENT;
}

static bool encode_string(struct us_encoder *encoder, const char *text)
{
    if (!text)
        return false;
    size_t length = strlen(text);
    us_encode_u32(encoder, (uint32_t)padded_size(length));
    us_encode_bytes(encoder, text, length);
    us_encode_zeros(encoder, padded_size(length) - length);
    return true;
}

static void encode_binary(struct us_encoder *encoder, uint32_t type,
                          const struct us_recorded_binary *binary)
{
    size_t start = us_encode_begin(encoder, type, binary->cpu_mode | US_MISC_BUILD_ID_SIZE);
    us_encode_u32(encoder, (uint32_t)binary->pid);
    us_encode_bytes(encoder, binary->build_id.bytes, US_BUILD_ID_MAX);
    us_encode_bytes(encoder, &binary->build_id.size, 1);
    us_encode_zeros(encoder, 3);
    /* perf reads the name into a buffer of PATH_MAX bytes. */
    us_encode_bytes(encoder, binary->path, strnlen(binary->path, PATH_MAX - 8));
    us_encode_zeros(encoder, 1);
    us_encode_end(encoder, start);
}

void us_describe_binary_as_record(struct us_encoder *encoder,
                                  const struct us_recorded_binary *binary)
{
    encode_binary(encoder, US_RECORD_BUILD_ID, binary);
}

static void encode_event_names(struct us_encoder *encoder, const struct us_description *description)
{
    size_t size = attr_size(description->recording);
    us_encode_u32(encoder, (uint32_t)description->attrs.count);
    us_encode_u32(encoder, (uint32_t)size);
    for (size_t i = 0; i < description->attrs.count; i++) {
        const struct us_event *event = description->recording->events.items[i];
        encode_attr(encoder, description, i, size);
        us_encode_u32(encoder, (uint32_t)event->ids.count);
        encode_string(encoder, event->name);
        encode_ids(encoder, event, SIZE_MAX);
    }
}

static void encode_compression(struct us_encoder *encoder, const struct us_description *description)
{
    uint32_t version = 0, ratio = 1;
    uint32_t fields[] = {version, COMPRESSION_ZSTD, (uint32_t)description->zstd_level, ratio,
                         description->most_inflated};
    for (size_t i = 0; i < US_COUNT_OF(fields); i++)
        us_encode_u32(encoder, fields[i]);
}

static bool encode_from_fields(struct us_encoder *encoder, const struct us_recording *recording,
                               uint32_t id)
{
    switch (id) {
    case US_FEATURE_HOSTNAME: /* perf finds the width of the bitmap by this bit */
        return encode_string(encoder, recording->hostname ? recording->hostname : "");
    case US_FEATURE_OS_RELEASE:
        return encode_string(encoder, recording->kernel);
    case US_FEATURE_ARCH:
        return encode_string(encoder, recording->arch);
    case US_FEATURE_CPU_NAME:
        return encode_string(encoder, recording->cpu);
    case US_FEATURE_CPU_COUNT:
        for (int copies = 2; copies && recording->cpu_count; copies--)
            us_encode_u32(encoder, recording->cpu_count);
        return recording->cpu_count;
    case US_FEATURE_COMMAND_LINE:
        if (recording->command_line)
            us_encode_u32(encoder, 1);
        return encode_string(encoder, recording->command_line);
    default:
        return false;
    }
}

/* A copy of a recording that was cut short must not pass for a whole one. */
static bool encode_version(struct us_encoder *encoder, const struct us_recording *recording)
{
    const char *version = recording->recorder_version;
    if (recording->complete || (version && strstr(version, US_CUT_SHORT_MARK)))
        return encode_string(encoder, version);
    char marked[128];
    snprintf(marked, sizeof marked, "%.100s" US_CUT_SHORT_MARK, version ? version : "unknown");
    return encode_string(encoder, marked);
}

/* False, with nothing appended, when there is no such feature. */
static bool encode_feature(struct us_encoder *encoder, const struct us_description *description,
                           uint32_t id)
{
    const struct us_feature *recorded = us_recording_feature(description->recording, id);
    switch (id) {
    case US_FEATURE_BUILD_ID:
        for (size_t i = 0; i < description->binaries.count; i++)
            encode_binary(encoder, 0, &description->binaries.items[i]);
        return description->binaries.count;
    case US_FEATURE_VERSION:
        return encode_version(encoder, description->recording);
    case US_FEATURE_EVENT_DESC:
        encode_event_names(encoder, description);
        return true;
    case US_FEATURE_COMPRESSED:
        if (description->zstd_level)
            encode_compression(encoder, description);
        return description->zstd_level;
    case US_FEATURE_AUXTRACE: /* these two tell where records were */
    case US_FEATURE_DIRECTORY:
        return false;
    default:
        if (recorded)
            us_encode_bytes(encoder, recorded->bytes.data, recorded->bytes.size);
        return recorded || encode_from_fields(encoder, description->recording, id);
    }
}

void us_describe_features(struct us_encoder *encoder, const struct us_description *description,
                          uint64_t wanted, uint64_t offset, struct us_header_layout *layout)
{
    struct us_encoder bodies = {.big_endian = encoder->big_endian};
    size_t starts[US_FEATURE_PERF_END + 1] = {0}, count = 0;
    layout->features = 0;
    for (uint32_t id = 1; id < US_FEATURE_PERF_END; id++)
        if ((wanted & US_BIT(id)) && encode_feature(&bodies, description, id)) {
            layout->features |= US_BIT(id);
            starts[++count] = bodies.bytes.count;
        }
    for (size_t i = 0; i < count; i++) {
        us_encode_u64(encoder, offset + count * US_SECTION_SIZE + starts[i]);
        us_encode_u64(encoder, starts[i + 1] - starts[i]);
    }
    us_encode_bytes(encoder, bodies.bytes.items, bodies.bytes.count);
    encoder->failed |= bodies.failed;
    us_encoder_free(&bodies);
}

void us_describe_file_header(struct us_encoder *encoder, const struct us_header_layout *layout)
{
    uint64_t words[] = {
        US_MAGIC,           US_FILE_HEADER_SIZE, layout->attr_entry_size, layout->attrs_offset,
        layout->attrs_size, layout->data_offset, layout->data_size,
    };
    for (size_t i = 0; i < US_COUNT_OF(words); i++)
        us_encode_u64(encoder, words[i]);
    us_encode_zeros(encoder, US_SECTION_SIZE);
    /* perf takes a bitmap in its own byte order to be of its own longs. */
    bool narrow = sizeof(long) == 4 && encoder->big_endian && US_HOST_BIG_ENDIAN;
    us_encode_u64(encoder,
                  narrow ? layout->features << 32 | layout->features >> 32 : layout->features);
    us_encode_zeros(encoder, US_FEATURE_BITS / 8 - 8);
}

bool us_describe_event_as_records(struct us_encoder *encoder,
                                  const struct us_description *description, size_t index)
{
    const struct us_event *event = description->recording->events.items[index];
    size_t size = attr_size_of(event);
    if (US_RECORD_HEADER_SIZE + size + 8 * event->ids.count > LARGEST_RECORD &&
        description->recording->events.count > 1)
        return false;
    size_t start = us_encode_begin(encoder, US_RECORD_ATTR, 0);
    encode_attr(encoder, description, index, size);
    encode_ids(encoder, event, (LARGEST_RECORD - US_RECORD_HEADER_SIZE - size) / 8);
    us_encode_end(encoder, start);
    if (!event->ids.count)
        return true;
    start = us_encode_begin(encoder, US_RECORD_EVENT_UPDATE, 0);
    us_encode_u64(encoder, US_EVENT_UPDATE_NAME);
    us_encode_u64(encoder, event->ids.items[0]);
    us_encode_bytes(encoder, event->name, strnlen(event->name, PATH_MAX));
    us_encode_zeros(encoder, 1);
    us_encode_end(encoder, start);
    return true;
}

static void encode_tracing_data(struct us_encoder *encoder, struct us_bytes bytes)
{
    size_t start = us_encode_begin(encoder, US_RECORD_TRACING_DATA, 0);
    us_encode_u32(encoder, (uint32_t)us_align8(bytes.size));
    us_encode_end(encoder, start);
    us_encode_bytes(encoder, bytes.data, bytes.size);
    us_encode_zeros(encoder, us_align8(bytes.size) - bytes.size);
}

void us_describe_feature_as_record(struct us_encoder *encoder,
                                   const struct us_description *description, uint32_t id)
{
    size_t start = us_encode_begin(encoder, US_RECORD_FEATURE, 0);
    us_encode_u64(encoder, id);
    if (encode_feature(encoder, description, id) && encoder->bytes.count - start <= LARGEST_RECORD)
        us_encode_end(encoder, start);
    else
        encoder->bytes.count = start;
}

void us_describe_features_as_records(struct us_encoder *encoder,
                                     const struct us_description *description, bool all)
{
    /* perf 6.1 gives up on a record with a later feature. */
    for (uint32_t id = US_FEATURE_HOSTNAME; id <= US_FEATURE_PMU_CAPS; id++) {
        /* perf takes BPF programs only from a file's header, and tells the versions of the
         * topology apart by a size that a record does not keep. */
        bool possible = id != US_FEATURE_BPF_PROGRAMS && id != US_FEATURE_BPF_TYPES &&
                        id != US_FEATURE_CPU_TOPOLOGY;
        bool vital = id <= US_FEATURE_EVENT_DESC || id == US_FEATURE_COMPRESSED ||
                     id == US_FEATURE_CLOCK_DATA;
        if (vital || (all && possible))
            us_describe_feature_as_record(encoder, description, id);
    }
    const struct us_feature *tracing =
        us_recording_feature(description->recording, US_FEATURE_TRACING_DATA);
    if (all && tracing)
        encode_tracing_data(encoder, tracing->bytes);
}
