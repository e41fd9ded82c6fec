#include "source/fields.h"

#include "source/format.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

enum { LINE_SIZE = 512, MOST_FIELDS = 256, PAGE_MASK = 4095 };

static const struct us_event_field sample_fields[] = {
    {.name = "addr", .kind = US_VALUE_ADDRESS, .place = US_PLACE_DATA_ADDRESS},
    {.name = "page", .kind = US_VALUE_ADDRESS, .place = US_PLACE_DATA_PAGE},
    {.name = "cpu", .kind = US_VALUE_NUMBER, .place = US_PLACE_CPU},
};

static bool is_word_size(uint64_t size)
{
    return size == 1 || size == 2 || size == 4 || size == 8;
}

static uint32_t number_after(const char *line, const char *key)
{
    const char *at = strstr(line, key);
    return at ? (uint32_t)strtoul(at + strlen(key), NULL, 10) : 0;
}

/* The format gives the size of a dynamic array's elements only by the name of their type. */
static uint8_t size_of_type(const char *type)
{
    if (strstr(type, "64") || strstr(type, "long long"))
        return 8;
    if (strstr(type, "32") || strstr(type, " int"))
        return 4;
    return strstr(type, "16") || strstr(type, "short") ? 2 : 1;
}

/* `type` is the declaration without the name and what follows; `count` is an array's length. */
static void classify(struct us_event_field *field, const char *type, bool bracketed, uint32_t count)
{
    field->place = strstr(type, "__data_loc")  ? US_PLACE_DYNAMIC
                   : strstr(type, "__rel_loc") ? US_PLACE_RELATIVE
                                               : US_PLACE_FIXED;
    bool pointer = strchr(type, '*');
    if (!bracketed && field->place == US_PLACE_FIXED && is_word_size(field->size)) {
        field->kind = pointer ? US_VALUE_ADDRESS : US_VALUE_NUMBER;
        return;
    }
    bool text = strstr(type, "char") && !strstr(type, "unsigned") && !pointer;
    field->kind = text ? US_VALUE_TEXT : US_VALUE_ARRAY;
    uint32_t each = count && field->size % count == 0 ? field->size / count : 0;
    field->element_size = (uint8_t)(is_word_size(each) ? each : size_of_type(type));
}

/* A line is "\tfield:char comm[16];\toffset:8;\tsize:16;\tsigned:0;". The name points into it. */
static bool parse_line(char *line, struct us_event_field *field)
{
    char *type = strstr(line, "field:"), *end = type ? strchr(type, ';') : NULL;
    if (!end)
        return false;
    *field = (struct us_event_field){.offset = number_after(end, "offset:"),
                                     .size = number_after(end, "size:"),
                                     .is_signed = number_after(end, "signed:")};
    *end = '\0';
    char *bracket = end[-1] == ']' ? strrchr(type, '[') : NULL;
    uint32_t count = bracket ? number_after(bracket, "[") : 0;
    char *name = end = bracket ? bracket : end;
    while (isalnum((unsigned char)name[-1]) || name[-1] == '_')
        name--;
    /* The name moves to the front, over "field:", and the type loses it. */
    size_t length = (size_t)(end - name);
    char kept[LINE_SIZE];
    memcpy(kept, name, length);
    *name = '\0';
    classify(field, type, bracket, count);
    *(char *)mempcpy(line, kept, length) = '\0';
    field->name = line;
    return length && strncmp(line, "common_", strlen("common_")) != 0;
}

bool us_event_take_format(struct us_event *event, struct us_bytes format, struct us_arena *arena)
{
    struct us_event_field fields[MOST_FIELDS];
    size_t count = 0;
    for (size_t at = 0, length; at < format.size && count < MOST_FIELDS; at += length + 1) {
        const char *start = (const char *)format.data + at;
        const char *end = memchr(start, '\n', format.size - at);
        length = end ? (size_t)(end - start) : format.size - at;
        char line[LINE_SIZE];
        snprintf(line, sizeof line, "%.*s", (int)(length < LINE_SIZE ? length : LINE_SIZE), start);
        if (strncmp(line, "print fmt:", strlen("print fmt:")) == 0)
            break;
        if (!parse_line(line, &fields[count]))
            continue;
        fields[count].name = us_arena_string(arena, line, strlen(line));
        if (!fields[count++].name)
            return false;
    }
    struct us_event_field *kept = us_arena_alloc(arena, (count + 1) * sizeof *kept);
    if (!kept)
        return false;
    event->format = format;
    event->fields = memcpy(kept, fields, count * sizeof *kept);
    event->field_count = count;
    return true;
}

/* The event's own fields, then those that any sample may have; null past the last. */
static const struct us_event_field *field_at(const struct us_event *event, size_t index)
{
    if (index < event->field_count)
        return &event->fields[index];
    index -= event->field_count;
    for (size_t i = 0; i < US_COUNT_OF(sample_fields); i++) {
        bool is_cpu = sample_fields[i].place == US_PLACE_CPU;
        if ((event->attr.sample_type & (is_cpu ? PERF_SAMPLE_CPU : PERF_SAMPLE_ADDR)) && !index--)
            return &sample_fields[i];
    }
    return NULL;
}

const struct us_event_field *us_event_field(const struct us_event *event, const char *name,
                                            size_t length)
{
    const struct us_event_field *field;
    for (size_t i = 0; (field = field_at(event, i)); i++)
        if (strncmp(field->name, name, length) == 0 && !field->name[length])
            break;
    return field;
}

bool us_recording_check_field(const struct us_recording *recording, const char *name, size_t length,
                              struct us_error *error)
{
    char names[640];
    size_t used = 0;
    for (size_t i = 0; i < recording->events.count; i++) {
        const struct us_event *event = recording->events.items[i];
        if (us_event_field(event, name, length))
            return true;
        const struct us_event_field *field;
        for (size_t k = 0; used < sizeof names && (field = field_at(event, k)); k++)
            used += (size_t)(k ? snprintf(names + used, sizeof names - used, ", %s", field->name)
                               : snprintf(names + used, sizeof names - used, "; %s has %s",
                                          event->name, field->name));
    }
    return us_fail(
        error, US_ERROR_USAGE, "no event of %s has a field '%.*s'%s", recording->name, (int)length,
        name,
        used ? names
             : ": only tracepoints have fields, and events recorded with -d or --sample-cpu");
}

static uint64_t read_number(struct us_cursor *cursor, unsigned size, bool is_signed)
{
    uint64_t number = us_read_sized(cursor, size);
    return is_signed ? (uint64_t)us_sign_extend(number, 8 * size) : number;
}

bool us_field_read(const struct us_event *event, const struct us_event_field *field,
                   const struct us_sample_fields *sample, struct us_field_value *value)
{
    *value = (struct us_field_value){0};
    if (field->place == US_PLACE_CPU) {
        value->number = sample->cpu;
        return true;
    }
    if (field->place >= US_PLACE_DATA_ADDRESS) {
        value->number =
            sample->address & ~(uint64_t)(field->place == US_PLACE_DATA_PAGE ? PAGE_MASK : 0);
        return true;
    }
    struct us_cursor cursor = us_cursor_over(sample->raw, event->big_endian);
    us_cursor_seek(&cursor, field->offset);
    if (field->kind <= US_VALUE_ADDRESS) {
        value->number =
            read_number(&cursor, field->size, field->is_signed && field->kind == US_VALUE_NUMBER);
        return !cursor.failed;
    }
    size_t size = field->size ? field->size : us_cursor_left(&cursor);
    if (field->place != US_PLACE_FIXED) {
        uint32_t word = us_read_u32(&cursor);
        size = word >> 16;
        us_cursor_seek(&cursor,
                       (word & 0xffff) + (field->place == US_PLACE_RELATIVE ? cursor.offset : 0));
    }
    value->bytes = us_read_bytes(&cursor, size);
    if (field->kind == US_VALUE_TEXT && value->bytes.data)
        value->bytes.size = strnlen((const char *)value->bytes.data, value->bytes.size);
    return !cursor.failed;
}

uint64_t us_field_element(const struct us_event *event, const struct us_event_field *field,
                          struct us_bytes array, size_t index)
{
    struct us_cursor cursor = us_cursor_over(array, event->big_endian);
    us_cursor_seek(&cursor, (uint64_t)index * field->element_size);
    return read_number(&cursor, field->element_size, field->is_signed);
}

void us_field_format(char text[US_FIELD_TEXT_SIZE], const struct us_event *event,
                     const struct us_event_field *field, const struct us_sample_fields *sample)
{
    struct us_field_value value;
    if (!field || !us_field_read(event, field, sample, &value)) {
        memcpy(text, "-", sizeof "-");
    } else if (field->kind == US_VALUE_TEXT) {
        size_t length =
            value.bytes.size < US_FIELD_TEXT_SIZE ? value.bytes.size : US_FIELD_TEXT_SIZE - 1;
        for (size_t i = 0; value.bytes.data && i < length; i++)
            text[i] = (char)(value.bytes.data[i] == '\n' ? ' ' : value.bytes.data[i]);
        text[length] = '\0';
    } else if (field->kind == US_VALUE_ARRAY) {
        size_t count = value.bytes.size / field->element_size, used = 0;
        *text = '\0';
        for (size_t i = 0; i < count && used < US_FIELD_TEXT_SIZE; i++)
            used += (size_t)snprintf(text + used, US_FIELD_TEXT_SIZE - used, "%s%" PRIx64,
                                     i ? " " : "", us_field_element(event, field, value.bytes, i));
    } else {
        snprintf(text, US_FIELD_TEXT_SIZE,
                 field->kind == US_VALUE_ADDRESS ? "0x%" PRIx64
                 : field->is_signed              ? "%" PRId64
                                                 : "%" PRIu64,
                 value.number);
    }
}
