#include "runtime/cpython/code.h"

#include "runtime/cpython/layout.h"
#include "runtime/cpython/traits.h"
#include "runtime/text.h"

enum { LARGEST_LINE_TABLE = 4 << 20, WORD = 8 };

struct source {
    struct python_reader reader; /* first, so that it leads back here */
    unsigned minor;
    struct us_remote *remote;
    struct us_bytes copies;
    bool failed;
};

static bool read_copy(struct us_bytes copies, uint64_t address, void *bytes, size_t size)
{
    struct us_cursor cursor = us_cursor_over(copies, US_HOST_BIG_ENDIAN);
    while (us_cursor_left(&cursor)) {
        uint64_t offset = address - us_read_u64(&cursor);
        struct us_bytes copy = us_read_bytes(&cursor, us_read_u64(&cursor));
        if (copy.data && offset < copy.size && size <= copy.size - offset) {
            memcpy(bytes, copy.data + offset, size);
            return true;
        }
        us_cursor_skip(&cursor, -copy.size % WORD);
    }
    return false;
}

PYTHON_INLINE bool python_fetch(struct python_reader *reader, void *to, uint64_t size,
                                uint64_t address)
{
    struct source *source = (struct source *)reader;
    bool found = read_copy(source->copies, address, to, (size_t)size) ||
                 us_remote_read(source->remote, address, to, (size_t)size);
    source->failed |= !found;
    return found;
}

static void read_string(struct source *source, uint64_t string, struct us_runtime_text *text)
{
    uint8_t bytes[US_MAX_RUNTIME_TEXT];
    uint64_t text_size, end = string + python_string_size(&source->reader, string, &text_size);
    uint64_t state = python_string_state(&source->reader);
    unsigned width = state & PYTHON_WIDTH;
    if (!(state & PYTHON_COMPACT) || (width != 1 && width != 2 && width != 4)) {
        source->failed = true;
        return;
    }
    size_t size = text_size < sizeof bytes ? (size_t)text_size : sizeof bytes;
    if (python_fetch(&source->reader, bytes, size, end - text_size))
        us_runtime_text_append(text, (struct us_bytes){bytes, size}, width);
}

/* Freeing an object overwrites its count of references with a pointer, or zero. Its other fields
 * stay, though what they point to may be something else by now. */
static bool is_alive(struct source *source, uint64_t code)
{
    enum { FROZEN_COUNT = 999999999 }; /* 3.11 gives it to the code that is built into it */
    uint64_t count = python_word(&source->reader, code);
    count -= count - FROZEN_COUNT < UINT16_MAX ? FROZEN_COUNT - 1 : 0;
    bool counts_elsewhere = source->reader.plan.object_type > WORD;
    bool is_immortal = (uint32_t)count >= INT32_MAX / 2 && source->minor >= 12;
    return counts_elsewhere || (count && (count < UINT16_MAX || is_immortal));
}

static bool is_in_place(struct source *source, uint64_t code, uint32_t fingerprint)
{
    source->reader.traits.file = 0;
    return python_identify(&source->reader, code) &&
           python_fingerprint(&source->reader.traits) == fingerprint && is_alive(source, code) &&
           !source->failed;
}

static const struct us_python_code *read_code(struct us_reading *reading, struct source *source,
                                              uint64_t address, uint32_t fingerprint)
{
    const struct us_python_plan *plan = &source->reader.plan;
    if (!is_in_place(source, address, fingerprint))
        return NULL;
    const struct python_traits traits = source->reader.traits;
    struct us_runtime_text name = {0}, file = {0};
    read_string(source, traits.name, &name);
    read_string(source, traits.file, &file);
    uint64_t size = python_word(&source->reader, traits.lines + plan->object_length);
    struct us_runtime_function found = {.language = US_LANGUAGE_PYTHON,
                                        .first_line = (uint32_t)traits.first_line,
                                        .name = name.bytes,
                                        .file = file.bytes};
    const struct us_runtime_function *function =
        source->failed ? NULL : us_notebook_function(reading->notebook, found, 0);
    if (!function)
        return NULL;
    bool is_too_large = size > LARGEST_LINE_TABLE;
    size = is_too_large ? 0 : size;
    struct us_python_code *code = us_notebook_add(reading->notebook, fingerprint + UINT64_C(1),
                                                  address, sizeof *code + (size_t)size);
    if (!code)
        return NULL;
    code->function = function;
    code->is_shim = !traits.first_line && traits.file == traits.name;
    /* A table too large to be copied is believed only while its owner is seen to live. */
    uint64_t table = traits.lines + plan->bytes_text;
    if (size && !read_copy(source->copies, table, code->line_table, (size_t)size)) {
        source->copies = (struct us_bytes){0};
        if (!python_fetch(&source->reader, code->line_table, size, table) ||
            !is_in_place(source, address, fingerprint))
            return code;
    }
    code->line_table_size = (size_t)size;
    code->has_lines = !is_too_large;
    return code;
}

const struct us_python_code *us_python_code(struct us_reading *reading,
                                            const struct us_python_frame *frame,
                                            struct us_bytes copies)
{
    uint64_t address = frame->code & ~(uint64_t)US_PYTHON_TAGS;
    const struct us_python_code *known =
        us_notebook_find(reading->notebook, frame->fingerprint + UINT64_C(1), address);
    if (known)
        return known;
    const struct us_python *python = reading->layout;
    struct source source = {{.plan = python->plan}, python->minor, reading->remote, copies, false};
    return read_code(reading, &source, address, frame->fingerprint);
}
