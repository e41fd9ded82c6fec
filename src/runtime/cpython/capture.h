/* What the BPF program and the reader tell each other; both are compiled with this file.
 *
 * Python's frames are on the heap and change within microseconds, so they are walked at the
 * sample's instant. A capture is a header, the frames from the innermost out, and then copies of
 * the objects that name code which was not seen before. */
#ifndef US_RUNTIME_CPYTHON_CAPTURE_H
#define US_RUNTIME_CPYTHON_CAPTURE_H

#include <stdint.h>

enum {
    US_PYTHON_BLOCK = 256, /* the fields that we read of a frame or of code lie within this */
    US_PYTHON_ENDING = 64, /* bytes */
    US_PYTHON_ABSENT = 0xffff,
    US_PYTHON_CAPTURE_SIZE = 20 << 10, /* room for more frames than Python allows by default */
    US_PYTHON_MOST_PROCESSES = 4096,
};

/* Addresses in one process, and offsets in its version's structures. */
struct us_python_plan {
    uint64_t first_interpreter; /* where the pointer to it is */
    uint64_t code_type;
    uint16_t interpreter_next, interpreter_threads;
    uint16_t thread_next, thread_id;
    uint16_t thread_c_frame;                     /* or absent */
    uint16_t frame_is_in_c_frame, current_frame; /* otherwise it is in the thread's state */
    uint16_t frame_size, frame_previous, frame_code, frame_position;
    uint16_t frame_owner;    /* where there are frames that only mark an entry from C; or absent */
    uint16_t frame_is_entry; /* or absent */
    uint16_t frame_copy;     /* which thread's copy of the bytecode it runs; or absent */
    uint16_t position_scale; /* of an index; zero where the position is an address */
    uint16_t code_size, code_name, code_file, code_lines, code_first_line;
    uint16_t code_instructions, code_copies;
    uint16_t code_serial; /* or absent */
    uint16_t object_type, object_length, string_text, bytes_text;
    uint16_t string_kind_shift;
    uint16_t wide_string_text; /* where the text is, unless it is ASCII */
};

/* In a string's state, once it is shifted. */
enum { US_PYTHON_WIDTH = 7, US_PYTHON_COMPACT = 8, US_PYTHON_ASCII = 16 };

enum us_python_end { US_PYTHON_WHOLE, US_PYTHON_BROKEN, US_PYTHON_TOO_DEEP };

struct us_python_capture {
    uint64_t code_type; /* of the plan that was followed */
    uint64_t c_frame;
    uint32_t frame_count;
    uint32_t end; /* enum us_python_end */
};

enum {
    US_PYTHON_ENTRY = 1,      /* C code called this frame */
    US_PYTHON_ENTRY_MARK = 2, /* no frame, but an address in the C frame that ran those before */
    US_PYTHON_TAGS = 7,
};

struct us_python_frame {
    uint64_t code; /* with the bits above */
    uint32_t fingerprint;
    int32_t position; /* in bytes of bytecode; below zero before the first */
};

/* Followed by `size` bytes, padded to a multiple of eight. */
struct us_python_copy {
    uint64_t address, size;
};

/* A string has these from `object_length` on. */
struct us_python_string {
    uint64_t length, hash, state;
};

struct us_python_ending {
    uint64_t size; /* of the whole object */
    uint64_t words[US_PYTHON_ENDING / 8];
};

/* What tells a code object from a later one at its address, whose texts often have the same
 * addresses too. From 3.12 each has a serial number; without one, the texts' endings count. */
struct us_python_traits {
    uint64_t serial, name, file, lines, length, first_line;
    struct us_python_ending name_ending, file_ending, lines_ending;
};

/* Text that is not ASCII has a longer header, and up to four bytes to a character. */
static inline __attribute__((always_inline)) uint64_t
us_python_string_size(const struct us_python_plan *plan, const struct us_python_string *string,
                      uint64_t *text_size)
{
    uint64_t state = string->state >> plan->string_kind_shift % 32;
    *text_size = string->length * (state & US_PYTHON_WIDTH);
    return *text_size + (state & US_PYTHON_ASCII ? plan->string_text : plan->wide_string_text);
}

static inline __attribute__((always_inline)) uint64_t
us_python_mix(uint64_t hash, const uint64_t *words, unsigned first, unsigned end)
{
    for (unsigned i = first; i < end; i++) {
        hash = (hash ^ words[i]) * 0x9e3779b97f4a7c15U;
        hash ^= hash >> 32;
    }
    return hash;
}

static inline __attribute__((always_inline)) uint32_t
us_python_fingerprint(const struct us_python_traits *traits)
{
    enum { ENDINGS = __builtin_offsetof(struct us_python_traits, name_ending) / 8 };
    const uint64_t *words = (const uint64_t *)traits;
    uint64_t hash = us_python_mix(0, words, 0, ENDINGS);
    return (uint32_t)(traits->serial ? hash
                                     : us_python_mix(hash, words, ENDINGS, sizeof *traits / 8));
}

#endif
