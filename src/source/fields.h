/* The named values of a sample: a tracepoint's fields, the data address and the CPU. */
#ifndef US_SOURCE_FIELDS_H
#define US_SOURCE_FIELDS_H

#include "source/sample.h"

enum us_field_kind { US_VALUE_NUMBER, US_VALUE_ADDRESS, US_VALUE_TEXT, US_VALUE_ARRAY };

struct us_event_field {
    const char *name;
    enum us_field_kind kind;
    enum {
        US_PLACE_FIXED,
        US_PLACE_DYNAMIC,  /* a word there holds the size and the offset of the value */
        US_PLACE_RELATIVE, /* the same, counting from the end of that word */
        US_PLACE_DATA_ADDRESS,
        US_PLACE_DATA_PAGE,
        US_PLACE_CPU,
    } place;
    uint32_t offset, size; /* in the raw data */
    uint8_t element_size;  /* of an array */
    bool is_signed;
};

struct us_field_value {
    uint64_t number;       /* sign-extended if the field is signed */
    struct us_bytes bytes; /* of an array, or of a text without its NUL */
};

/* Gives a tracepoint its fields, from its format in tracefs, which must live as long as the event.
 * Those that all tracepoints have are left out. False when memory runs out. */
bool us_event_take_format(struct us_event *event, struct us_bytes format, struct us_arena *arena);

/* Also finds "addr", "page" and "cpu" in events that record those. Null when there is none. */
const struct us_event_field *us_event_field(const struct us_event *event, const char *name,
                                            size_t length);
/* Fails, listing the fields that there are, unless some event has this one. */
bool us_recording_check_field(const struct us_recording *recording, const char *name, size_t length,
                              struct us_error *error);

/* False when the sample is too short for it. */
bool us_field_read(const struct us_event *event, const struct us_event_field *field,
                   const struct us_sample_fields *sample, struct us_field_value *value);
/* An element of an array, sign-extended like a number. */
uint64_t us_field_element(const struct us_event *event, const struct us_event_field *field,
                          struct us_bytes array, size_t index);

/* As one line, cut to fit; "-" if `field` is null or cannot be read. */
enum { US_FIELD_TEXT_SIZE = 256 };
void us_field_format(char text[US_FIELD_TEXT_SIZE], const struct us_event *event,
                     const struct us_event_field *field, const struct us_sample_fields *sample);

#endif
