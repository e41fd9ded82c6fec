#include "runtime/v8/heap.h"

/* Strings have been laid out like this for a decade. */
enum {
    STRING_LENGTH = 12,
    STRING_BODY = 16,
    STRING_SECOND = 24,
    FORM_MASK = 7,
    FLAT = 0,
    PAIR = 1,
    EXTERNAL = 2,
    SLICE = 3,
    FORWARDED = 5,
    ONE_BYTE = 8,
    UNCACHED = 16,
};

enum { LARGEST_ARRAY = 4 << 20, LONGEST_STRING = 32 << 20, MOST_PIECES = 1024, NO_TYPE = -1 };

uint64_t us_v8_field(struct us_reading *reading, uint64_t object, int64_t offset)
{
    return us_v8_is_object(object) ? us_remote_word(reading->remote, object - 1 + (uint64_t)offset)
                                   : 0;
}

uint64_t us_v8_element(struct us_reading *reading, uint64_t array, int64_t index)
{
    return index >= 0 && index < us_v8_integer(us_v8_field(reading, array, US_V8_ARRAY_LENGTH))
               ? us_v8_field(reading, array, US_V8_ARRAY_DATA + index * 8)
               : 0;
}

/* An object that has moved has its new address, untagged, in place of its map. */
static int32_t type_of(struct us_reading *reading, uint64_t value)
{
    uint64_t map = us_v8_field(reading, value, 0);
    uint64_t map_of_map = us_v8_field(reading, map, 0);
    if (!us_v8_is_object(map_of_map))
        return NO_TYPE;
    uint64_t address = map - 1 + (uint64_t)us_v8_constant(reading, US_V8_MAP_TYPE);
    return (int32_t)us_remote_number(reading->remote, address, sizeof(uint16_t));
}

bool us_v8_has_type(struct us_reading *reading, uint64_t value, enum us_v8_constant type)
{
    return type_of(reading, value) == us_v8_constant(reading, type);
}

uint8_t *us_v8_bytes(struct us_reading *reading, uint64_t array, size_t *size)
{
    uint64_t length = us_v8_field(reading, array, US_V8_ARRAY_LENGTH);
    *size = 0;
    if ((uint32_t)length || !length || length >> 32 > LARGEST_ARRAY ||
        type_of(reading, array) < us_v8_constant(reading, US_V8_TYPE_FIRST_NOT_STRING))
        return NULL;
    uint8_t *bytes = malloc((size_t)(length >> 32));
    reading->notebook->out_of_memory |= !bytes;
    if (bytes && us_remote_read(reading->remote, array - 1 + US_V8_ARRAY_DATA, bytes,
                                (size_t)(length >> 32)))
        *size = (size_t)(length >> 32);
    return bytes;
}

/* A stretch of a string that is yet to be read. */
struct piece {
    uint64_t string, start, length;
};

static uint64_t length_of(struct us_reading *reading, uint64_t string)
{
    return us_v8_is_object(string)
               ? (uint32_t)us_remote_int(reading->remote, string - 1 + STRING_LENGTH)
               : 0;
}

static bool take_flat(struct us_reading *reading, struct piece piece, int32_t type,
                      void (*take)(void *, struct us_bytes, unsigned), void *context)
{
    unsigned width = type & ONE_BYTE ? 1 : 2;
    uint64_t data = piece.string - 1 + STRING_BODY;
    if ((type & FORM_MASK) == EXTERNAL && !(type & UNCACHED))
        data = us_v8_field(reading, piece.string, STRING_SECOND);
    else if ((type & FORM_MASK) != FLAT)
        return false;
    uint8_t bytes[16 << 10];
    for (uint64_t done = 0, size = piece.length * width; done < size; done += sizeof bytes) {
        size_t part = size - done < sizeof bytes ? (size_t)(size - done) : sizeof bytes;
        if (!us_remote_read(reading->remote, data + piece.start * width + done, bytes, part))
            return false;
        take(context, (struct us_bytes){bytes, part}, width);
    }
    return true;
}

bool us_v8_characters(struct us_reading *reading, uint64_t string,
                      void (*take)(void *context, struct us_bytes characters, unsigned width),
                      void *context)
{
    struct piece pieces[MOST_PIECES + 1];
    size_t count = 0;
    pieces[count++] = (struct piece){string, 0, length_of(reading, string)};
    for (size_t steps = 0; count; steps++) {
        struct piece piece = pieces[--count];
        int32_t type = type_of(reading, piece.string);
        reading->remote->failed |= type == NO_TYPE && us_v8_is_object(piece.string);
        if (type < 0 || type >= us_v8_constant(reading, US_V8_TYPE_FIRST_NOT_STRING) ||
            steps == MOST_PIECES || piece.length > LONGEST_STRING ||
            piece.start + piece.length > length_of(reading, piece.string))
            return false;
        uint64_t first = us_v8_field(reading, piece.string, STRING_BODY);
        uint64_t second = us_v8_field(reading, piece.string, STRING_SECOND);
        if ((type & FORM_MASK) == PAIR) {
            uint64_t split = length_of(reading, first);
            if (piece.start || split > piece.length)
                return false;
            pieces[count++] = (struct piece){second, 0, piece.length - split};
            pieces[count++] = (struct piece){first, 0, split};
        } else if ((type & FORM_MASK) == SLICE || (type & FORM_MASK) == FORWARDED) {
            uint64_t shift = (type & FORM_MASK) == SLICE ? second >> 32 : 0;
            pieces[count++] = (struct piece){first, piece.start + shift, piece.length};
        } else if (!take_flat(reading, piece, type, take, context)) {
            return false;
        }
    }
    return true;
}

static void append(void *text, struct us_bytes characters, unsigned width)
{
    us_runtime_text_append(text, characters, width);
}

bool us_v8_text(struct us_reading *reading, uint64_t string, struct us_runtime_text *text)
{
    if (length_of(reading, string) <= UINT16_MAX && us_v8_characters(reading, string, append, text))
        return true;
    text->bytes[text->length = 0] = 0;
    return false;
}
