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
    uint16_t thread_c_frame;    /* or absent */
    uint16_t thread_base_frame; /* a sentinel beneath all frames; or absent */
    uint16_t c_frame_previous;
    uint16_t frame_is_in_c_frame, current_frame; /* otherwise it is in the thread's state */
    uint16_t frame_size, frame_previous, frame_code, frame_position;
    uint16_t frame_owner;    /* where there are frames that only mark an entry from C; or absent */
    uint16_t frame_is_entry; /* or absent */
    uint16_t frame_copy;     /* which thread's copy of the bytecode it runs; or absent */
    uint16_t frame_state, state_running; /* a byte, or absent; and its value while it runs */
    uint16_t position_scale;             /* of an index; zero where the position is an address */
    uint16_t code_size, code_name, code_file, code_lines, code_first_line;
    uint16_t code_instructions, code_copies;
    uint16_t code_serial; /* or absent */
    uint16_t object_type, object_length, string_text, bytes_text;
    uint16_t string_kind_shift;
    uint16_t wide_string_text; /* where the text is, unless it is ASCII */
};

enum us_python_end { US_PYTHON_WHOLE, US_PYTHON_BROKEN, US_PYTHON_TOO_DEEP };

struct us_python_capture {
    uint64_t code_type; /* of the plan that was followed */
    uint64_t c_frame;
    uint32_t frame_count;
    uint16_t end;         /* enum us_python_end */
    uint16_t is_entering; /* the innermost call of the evaluator is left out, as half built */
};

enum {
    US_PYTHON_ENTRY = 1,      /* C code called this frame */
    US_PYTHON_ENTRY_MARK = 2, /* no frame, but an address in the C frame that ran those before */
    US_PYTHON_PAUSED = 4,     /* no evaluator is running its instructions just now */
    US_PYTHON_TAGS = 7,
};

struct us_python_frame {
    uint64_t code; /* with the bits above */
    uint32_t fingerprint;
    int32_t position; /* in bytes of bytecode; below zero before the first */
};

enum {
    US_PYTHON_MOST_FRAMES =
        (US_PYTHON_CAPTURE_SIZE - sizeof(struct us_python_capture)) / sizeof(struct us_python_frame)
};

/* Followed by `size` bytes, padded to a multiple of eight. */
struct us_python_copy {
    uint64_t address, size;
};

#endif
