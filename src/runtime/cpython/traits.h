/* Reads what tells one code object from another. BPF and the recorder must agree on it to the bit,
 * so both are compiled with this file, and each defines python_fetch(). */
#ifndef US_RUNTIME_CPYTHON_TRAITS_H
#define US_RUNTIME_CPYTHON_TRAITS_H

#include "runtime/cpython/capture.h"

#include <stdbool.h>

#define PYTHON_INLINE static inline __attribute__((always_inline))
#define PYTHON_APART static __attribute__((noinline))
/* Hides what the compiler knows of a value, so that it keeps the check that the verifier needs. */
#define PYTHON_OPAQUE(variable) __asm__ volatile("" : "+r"(variable))

enum {
    PYTHON_BLOCK_WORDS = US_PYTHON_BLOCK / 8,
    PYTHON_ENDING = 64, /* bytes */
    /* In a string's state, once it is shifted. */
    PYTHON_WIDTH = 7,
    PYTHON_COMPACT = 8,
    PYTHON_ASCII = 16,
};

/* A string has these from `object_length` on. */
struct python_string {
    uint64_t length, hash, state;
};

struct python_ending {
    uint64_t size; /* of the whole object */
    uint64_t words[PYTHON_ENDING / 8];
};

/* A later code object at the same address often has its texts at the same addresses too. From 3.12
 * each has a serial number; without one, the texts' endings count. */
struct python_traits {
    uint64_t serial, name, file, lines, length, first_line;
    struct python_ending name_ending, file_ending, lines_ending;
};

/* The first member of whatever python_fetch() needs. The rest is what was read last. */
struct python_reader {
    struct us_python_plan plan;
    struct python_traits traits;
    struct python_string string;
    uint64_t code_block[PYTHON_BLOCK_WORDS];
};

/* Gives zeros if it fails. */
PYTHON_INLINE bool python_fetch(struct python_reader *reader, void *to, uint64_t size,
                                uint64_t address);

/* Zero if it cannot be read. */
PYTHON_INLINE uint64_t python_word(struct python_reader *reader, uint64_t address)
{
    uint64_t word;
    python_fetch(reader, &word, sizeof word, address);
    return word;
}

/* A field and those that follow it in its word. */
PYTHON_INLINE uint64_t python_field(const uint64_t *block, uint64_t offset)
{
    return block[offset / 8 % PYTHON_BLOCK_WORDS] >> offset % 8 * 8;
}

PYTHON_INLINE bool python_read(struct python_reader *reader, void *to, uint64_t size, uint64_t most,
                               uint64_t address)
{
    PYTHON_OPAQUE(size);
    if (size > most)
        return false;
    PYTHON_OPAQUE(size);
    return python_fetch(reader, to, size, address);
}

PYTHON_INLINE uint64_t python_string_state(const struct python_reader *reader)
{
    return reader->string.state >> reader->plan.string_kind_shift % 32;
}

/* Text that is not ASCII has a longer header, and up to four bytes to a character. */
PYTHON_INLINE uint64_t python_string_size(struct python_reader *reader, uint64_t string,
                                          uint64_t *text_size)
{
    const struct us_python_plan *plan = &reader->plan;
    python_fetch(reader, &reader->string, sizeof reader->string, string + plan->object_length);
    uint64_t state = python_string_state(reader);
    *text_size = reader->string.length * (state & PYTHON_WIDTH);
    return *text_size + (state & PYTHON_ASCII ? plan->string_text : plan->wide_string_text);
}

/* The object ends with `text_size` bytes of text. */
PYTHON_INLINE void python_read_ending(struct python_reader *reader, struct python_ending *ending,
                                      uint64_t object, uint64_t size, uint64_t text_size)
{
    uint64_t last = text_size < PYTHON_ENDING ? text_size : PYTHON_ENDING;
    *ending = (struct python_ending){size, {0}};
    python_read(reader, ending->words, last, PYTHON_ENDING, object + size - last);
}

PYTHON_APART void python_read_endings(struct python_reader *reader, bool has_file)
{
    struct python_traits *traits = &reader->traits;
    uint64_t text_size, size = python_string_size(reader, traits->name, &text_size);
    python_read_ending(reader, &traits->name_ending, traits->name, size, text_size);
    if (!has_file) {
        size = python_string_size(reader, traits->file, &text_size);
        python_read_ending(reader, &traits->file_ending, traits->file, size, text_size);
    }
    text_size = python_word(reader, traits->lines + reader->plan.object_length);
    python_read_ending(reader, &traits->lines_ending, traits->lines,
                       reader->plan.bytes_text + text_size, text_size);
}

/* Reads the code object into its block, and its traits but for the endings. False if it is none. */
PYTHON_INLINE bool python_read_code(struct python_reader *reader, uint64_t code)
{
    const struct us_python_plan *plan = &reader->plan;
    const uint64_t *block = reader->code_block;
    if (!python_read(reader, reader->code_block, plan->code_size, US_PYTHON_BLOCK, code) ||
        python_field(block, plan->object_type) != plan->code_type)
        return false;
    struct python_traits *traits = &reader->traits;
    traits->serial = plan->code_serial == US_PYTHON_ABSENT
                         ? 0
                         : (uint32_t)python_field(block, plan->code_serial);
    traits->name = python_field(block, plan->code_name);
    traits->file = python_field(block, plan->code_file);
    traits->lines = python_field(block, plan->code_lines);
    traits->length = python_field(block, plan->object_length);
    traits->first_line = (uint32_t)python_field(block, plan->code_first_line);
    return true;
}

/* The same with the endings. A caller is often in its callee's file, whose ending is then kept;
 * clear `traits.file` once the process may have run. */
PYTHON_APART bool python_identify(struct python_reader *reader, uint64_t code)
{
    uint64_t ended_file = reader->traits.serial ? 0 : reader->traits.file;
    if (!python_read_code(reader, code))
        return false;
    if (!reader->traits.serial)
        python_read_endings(reader, reader->traits.file == ended_file);
    return true;
}

PYTHON_INLINE uint64_t python_mix(uint64_t hash, const uint64_t *words, unsigned first,
                                  unsigned end)
{
    for (unsigned i = first; i < end; i++) {
        hash = (hash ^ words[i]) * 0x9e3779b97f4a7c15U;
        hash ^= hash >> 32;
    }
    return hash;
}

PYTHON_INLINE uint32_t python_fingerprint(const struct python_traits *traits)
{
    enum { ENDINGS = __builtin_offsetof(struct python_traits, name_ending) / 8 };
    const uint64_t *words = (const uint64_t *)traits;
    uint64_t hash = python_mix(0, words, 0, ENDINGS);
    return (uint32_t)(traits->serial ? hash : python_mix(hash, words, ENDINGS, sizeof *traits / 8));
}

#endif
