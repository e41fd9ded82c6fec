/* Objects on V8's heap. A pointer to one has its lowest bit set; a small integer is kept in the
 * upper half of a word. */
#ifndef US_RUNTIME_V8_HEAP_H
#define US_RUNTIME_V8_HEAP_H

#include "runtime/runtime.h"
#include "runtime/text.h"
#include "runtime/v8/layout.h"

/* Of the notebook. */
enum {
    US_V8_SCRIPTS = 1,
    US_V8_FUNCTIONS,
    US_V8_BYTECODES,
    US_V8_CODES,
    US_V8_CALL_SITES,
    US_V8_SAMPLED_SITES,
    US_V8_INTERPRETER_SITES,
    US_V8_FRAMED_SITES,
};

enum { US_V8_ARRAY_LENGTH = 8, US_V8_ARRAY_DATA = 16 };

static inline int32_t us_v8_constant(const struct us_reading *reading, enum us_v8_constant which)
{
    return ((const struct us_v8_layout *)reading->layout)->constants[which];
}

static inline const struct us_v8_version *us_v8_version(const struct us_reading *reading)
{
    return ((const struct us_v8_layout *)reading->layout)->version;
}

static inline bool us_v8_is_object(uint64_t value)
{
    return (value & 7) == 1;
}

static inline uint64_t us_v8_strong(uint64_t weak_reference)
{
    return weak_reference & ~UINT64_C(2);
}

static inline int32_t us_v8_integer(uint64_t value)
{
    return (int32_t)(value >> 32);
}

/* These give zero for what is no object, or cannot be read. */
uint64_t us_v8_field(struct us_reading *reading, uint64_t object, int64_t offset);
uint64_t us_v8_element(struct us_reading *reading, uint64_t array, int64_t index);

bool us_v8_has_type(struct us_reading *reading, uint64_t value, enum us_v8_constant type);

/* The contents of an array of bytes, for the caller to free; null if it is empty or unreadable. */
uint8_t *us_v8_bytes(struct us_reading *reading, uint64_t array, size_t *size);

/* Hands over the characters of a string, piece by piece. False if it is none, or unreadable. One
 * that has just been moved counts as a failed read. */
bool us_v8_characters(struct us_reading *reading, uint64_t string,
                      void (*take)(void *context, struct us_bytes characters, unsigned width),
                      void *context);
bool us_v8_text(struct us_reading *reading, uint64_t string, struct us_runtime_text *text);

#endif
