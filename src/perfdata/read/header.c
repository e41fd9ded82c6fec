#include "perfdata/read/header.h"

#include "source/bounds.h"
#include "source/layout.h"

#include <inttypes.h>

enum {
    FEATURELESS_HEADER_SIZE = 72,
    ATTR_SIZE_OFFSET = 16,
    ATTRS_OFFSET = 24,
    DATA_OFFSET = 40,
    FEATURE_WORDS = US_FEATURE_BITS / 64,
};

struct section {
    uint64_t offset, size;
};

struct fields {
    uint64_t attr_size;
    struct section attrs, data, event_types;
    uint64_t features[FEATURE_WORDS];
    size_t feature_count;
};

struct parser {
    const struct us_seekable *file;
    struct us_metadata *metadata;
    bool big_endian;
    struct us_error *error;
};

static struct section read_section(struct us_cursor *cursor)
{
    uint64_t offset = us_read_u64(cursor);
    return (struct section){offset, us_read_u64(cursor)};
}

static bool is_inside(const struct parser *parser, struct section section)
{
    return !section.size || (section.offset <= parser->file->size &&
                             section.size <= parser->file->size - section.offset);
}

static bool fail_damaged(const struct parser *parser, uint64_t offset, const char *cause)
{
    return us_fail(parser->error, US_ERROR_FORMAT, "%s is damaged at offset %" PRIu64 ": %s",
                   parser->file->name, offset, cause);
}

static bool load(const struct parser *parser, struct section section, struct us_span *span)
{
    return us_metadata_reserve(parser->metadata, section.size, parser->error) &&
           us_seekable_load(parser->file, section.offset, (size_t)section.size, span,
                            parser->error);
}

/* The bitmap is an array of the writer's longs, whose width matters when it is big-endian. The
 * right reading is the one that finds perf's own features, which fill the first 32 bits. */
static void read_bitmap(struct us_cursor *cursor, struct fields *fields)
{
    struct us_words words = us_read_words(cursor, FEATURE_WORDS);
    uint64_t first = us_word(words, 0);
    bool narrow = cursor->big_endian && us_bit_count(first >> 32) > us_bit_count((uint32_t)first);
    for (size_t i = 0; i < FEATURE_WORDS; i++) {
        uint64_t word = us_word(words, i);
        fields->features[i] = narrow ? word << 32 | word >> 32 : word;
        fields->feature_count += us_bit_count(word);
    }
}

static bool read_fields(const struct parser *parser, size_t size, struct fields *fields)
{
    uint8_t bytes[US_FILE_HEADER_SIZE];
    if (!us_seekable_read(parser->file, 0, bytes, size, parser->error))
        return false;
    struct us_cursor cursor = us_cursor_over((struct us_bytes){bytes, size}, parser->big_endian);
    us_cursor_skip(&cursor, ATTR_SIZE_OFFSET);
    *fields = (struct fields){.attr_size = us_read_u64(&cursor)};
    fields->attrs = read_section(&cursor);
    fields->data = read_section(&cursor);
    fields->event_types = read_section(&cursor);
    read_bitmap(&cursor, fields);
    return true;
}

static bool read_ids(const struct parser *parser, struct us_event *event, struct section section)
{
    struct us_span span;
    if (!load(parser, section, &span))
        return false;
    struct us_cursor cursor = us_cursor_over(span.bytes, parser->big_endian);
    bool ok = true;
    while (ok && us_cursor_left(&cursor) >= 8)
        ok = us_recording_add_id(parser->metadata->recording, event, us_read_u64(&cursor),
                                 parser->error);
    us_chunk_release(span.chunk);
    return ok;
}

static bool read_event(const struct parser *parser, uint64_t offset, size_t size)
{
    uint8_t bytes[US_MAX_ATTR_SIZE + US_SECTION_SIZE];
    if (!us_seekable_read(parser->file, offset, bytes, size, parser->error))
        return false;
    struct us_cursor cursor = us_cursor_over((struct us_bytes){bytes, size}, parser->big_endian);
    struct us_bytes attr = us_read_bytes(&cursor, size - US_SECTION_SIZE);
    struct section ids = read_section(&cursor);
    if (!is_inside(parser, ids))
        return fail_damaged(parser, offset + attr.size, "an event's ids lie past the end");
    struct us_event *event =
        us_recording_add_event(parser->metadata->recording, attr, NULL, parser->error);
    return event && us_metadata_reserve(parser->metadata, size, parser->error) &&
           read_ids(parser, event, ids);
}

static bool read_events(const struct parser *parser, const struct fields *fields)
{
    uint64_t size = fields->attr_size;
    if (size < US_ATTR_MIN_SIZE + US_SECTION_SIZE || size > US_MAX_ATTR_SIZE + US_SECTION_SIZE)
        return fail_damaged(parser, ATTR_SIZE_OFFSET, "no event description has this size");
    if (!is_inside(parser, fields->attrs) || fields->attrs.size % size)
        return fail_damaged(parser, ATTRS_OFFSET, "the list of events cannot lie there");
    for (uint64_t at = 0; at < fields->attrs.size; at += size)
        if (!read_event(parser, fields->attrs.offset + at, (size_t)size))
            return false;
    struct us_span span;
    if (!fields->event_types.size || !is_inside(parser, fields->event_types))
        return true;
    if (!load(parser, fields->event_types, &span))
        return false;
    bool ok = us_metadata_event_types(parser->metadata, span.bytes, parser->error);
    us_chunk_release(span.chunk);
    return ok;
}

static bool read_feature(const struct parser *parser, uint32_t id, struct section section)
{
    struct us_span span;
    if (!us_metadata_wants(parser->metadata, id))
        return true;
    if (!load(parser, section, &span))
        return false;
    bool ok = us_metadata_feature(parser->metadata, id, span.bytes, parser->error);
    us_chunk_release(span.chunk);
    return ok;
}

static bool read_features(const struct parser *parser, const struct fields *fields,
                          struct us_header *header)
{
    uint8_t table[US_FEATURE_BITS * US_SECTION_SIZE];
    size_t size = fields->feature_count * US_SECTION_SIZE;
    if (!is_inside(parser, (struct section){header->data_end, size})) {
        header->state = US_FILE_CUT_IN_FEATURES;
        return true;
    }
    if (!us_seekable_read(parser->file, header->data_end, table, size, parser->error))
        return false;
    struct us_cursor cursor = us_cursor_over((struct us_bytes){table, size}, parser->big_endian);
    for (uint32_t id = 0; id < US_FEATURE_BITS; id++) {
        if (!(fields->features[id / 64] >> id % 64 & 1))
            continue;
        struct section section = read_section(&cursor);
        if (!is_inside(parser, section))
            header->state = US_FILE_CUT_IN_FEATURES;
        else if (!read_feature(parser, id, section))
            return false;
    }
    return true;
}

/* The eight bytes at `offset`; zeros past the end of the file. */
static bool peek(const struct parser *parser, uint64_t offset, uint8_t bytes[US_RECORD_HEADER_SIZE])
{
    memset(bytes, 0, US_RECORD_HEADER_SIZE);
    return !is_inside(parser, (struct section){offset, US_RECORD_HEADER_SIZE}) ||
           us_seekable_read(parser->file, offset, bytes, US_RECORD_HEADER_SIZE, parser->error);
}

/* perf leaves the size of the data zero until it finishes; then an empty recording has the table
 * of features where a killed one has records. Our own checkpoints give a size but hardly a feature;
 * those open the data as records instead. */
static bool find_state(const struct parser *parser, const struct fields *fields,
                       enum us_header_state *state)
{
    uint8_t first[US_RECORD_HEADER_SIZE];
    if (!peek(parser, fields->data.offset, first))
        return false;
    uint64_t as_offset = us_load64(first, parser->big_endian);
    bool starts_with_table = as_offset > fields->data.offset && as_offset <= parser->file->size;
    bool is_empty =
        fields->feature_count ? starts_with_table : fields->data.offset == parser->file->size;
    if ((!fields->data.size && !is_empty) ||
        (!(fields->features[0] & ~US_CHECKPOINT_FEATURES) &&
         us_load32(first, parser->big_endian) == US_RECORD_FEATURE))
        *state = US_FILE_UNFINISHED;
    else
        *state = is_inside(parser, fields->data) ? US_FILE_WHOLE : US_FILE_CUT;
    return true;
}

/* A file of ours that has lost its features still has the vital ones before its data. */
static bool include_opening(const struct parser *parser, const struct fields *fields,
                            struct us_header *header)
{
    uint8_t first[US_RECORD_HEADER_SIZE];
    uint64_t after_attrs = fields->attrs.offset + fields->attrs.size;
    if (!peek(parser, after_attrs, first))
        return false;
    if (after_attrs < header->data_start &&
        us_load32(first, parser->big_endian) == US_RECORD_FEATURE)
        header->data_start = after_attrs;
    return true;
}

bool us_read_header(const struct us_seekable *file, uint64_t header_size,
                    struct us_metadata *metadata, struct us_header *header, struct us_error *error)
{
    struct parser parser = {file, metadata, metadata->recording->big_endian, error};
    *header = (struct us_header){file->size, file->size, US_FILE_CUT, false};
    if (header_size && header_size != FEATURELESS_HEADER_SIZE && header_size < US_FILE_HEADER_SIZE)
        return fail_damaged(&parser, 8, "no header has this size");
    size_t size =
        header_size == FEATURELESS_HEADER_SIZE ? FEATURELESS_HEADER_SIZE : US_FILE_HEADER_SIZE;
    struct fields fields;
    if (file->size < size)
        return true;
    if (!read_fields(&parser, size, &fields))
        return false;
    if (fields.data.offset > file->size)
        return true;
    if (fields.data.offset < size)
        return fail_damaged(&parser, DATA_OFFSET, "the records cannot start inside the header");
    header->data_start = fields.data.offset;
    header->of_directory = fields.features[0] & US_BIT(US_FEATURE_DIRECTORY);
    if (!read_events(&parser, &fields) || !find_state(&parser, &fields, &header->state))
        return false;
    /* What follows a checkpoint's data is its features, or records that are not yet whole. */
    bool checkpoint = header->state == US_FILE_UNFINISHED && fields.feature_count &&
                      fields.data.size && is_inside(&parser, fields.data);
    if (header->state == US_FILE_WHOLE || checkpoint)
        header->data_end = fields.data.offset + fields.data.size;
    if (header->state == US_FILE_WHOLE && !read_features(&parser, &fields, header))
        return false;
    return header->state == US_FILE_WHOLE || include_opening(&parser, &fields, header);
}
