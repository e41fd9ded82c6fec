#include "runtime/cpython/code.h"

#include "runtime/cpython/layout.h"
#include "runtime/text.h"

enum { LARGEST_LINE_TABLE = 4 << 20, WORD = 8 };

struct source {
    const struct us_python *python;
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

static bool fetch(struct source *source, uint64_t address, void *bytes, size_t size)
{
    bool found = read_copy(source->copies, address, bytes, size) ||
                 us_remote_read(source->remote, address, bytes, size);
    source->failed |= !found;
    return found;
}

static uint64_t word(struct source *source, uint64_t address)
{
    uint64_t value;
    fetch(source, address, &value, sizeof value);
    return value;
}

static uint32_t half_word(struct source *source, uint64_t address)
{
    uint32_t value;
    fetch(source, address, &value, sizeof value);
    return value;
}

static struct us_python_string read_string_header(struct source *source, uint64_t string)
{
    struct us_python_string header;
    fetch(source, string + source->python->plan.object_length, &header, sizeof header);
    return header;
}

static void read_string(struct source *source, uint64_t string, struct us_runtime_text *text)
{
    const struct us_python_plan *plan = &source->python->plan;
    uint8_t bytes[US_MAX_RUNTIME_TEXT];
    struct us_python_string header = read_string_header(source, string);
    uint64_t state = header.state >> plan->string_kind_shift;
    unsigned width = state & US_PYTHON_WIDTH;
    if (!(state & US_PYTHON_COMPACT) || (width != 1 && width != 2 && width != 4)) {
        source->failed = true;
        return;
    }
    uint64_t text_size, end = string + us_python_string_size(plan, &header, &text_size);
    size_t size = text_size < sizeof bytes ? (size_t)text_size : sizeof bytes;
    if (fetch(source, end - text_size, bytes, size))
        us_runtime_text_append(text, (struct us_bytes){bytes, size}, width);
}

static struct us_python_ending read_ending(struct source *source, uint64_t object, uint64_t size,
                                           uint64_t text_size)
{
    struct us_python_ending ending = {.size = size};
    size_t last = text_size < US_PYTHON_ENDING ? (size_t)text_size : US_PYTHON_ENDING;
    fetch(source, object + size - last, ending.words, last);
    return ending;
}

static struct us_python_ending read_string_ending(struct source *source, uint64_t string)
{
    struct us_python_string header = read_string_header(source, string);
    uint64_t text_size, size = us_python_string_size(&source->python->plan, &header, &text_size);
    return read_ending(source, string, size, text_size);
}

/* As the BPF program does. */
static struct us_python_traits read_traits(struct source *source, uint64_t code)
{
    const struct us_python_plan *plan = &source->python->plan;
    struct us_python_traits traits = {
        .serial =
            plan->code_serial == US_PYTHON_ABSENT ? 0 : half_word(source, code + plan->code_serial),
        .name = word(source, code + plan->code_name),
        .file = word(source, code + plan->code_file),
        .lines = word(source, code + plan->code_lines),
        .length = word(source, code + plan->object_length),
        .first_line = half_word(source, code + plan->code_first_line),
    };
    if (!traits.serial) {
        uint64_t size = word(source, traits.lines + plan->object_length);
        traits.name_ending = read_string_ending(source, traits.name);
        traits.file_ending = read_string_ending(source, traits.file);
        traits.lines_ending = read_ending(source, traits.lines, plan->bytes_text + size, size);
    }
    return traits;
}

/* Freeing an object overwrites its count of references with a pointer, or zero. Its other fields
 * stay, though what they point to may be something else by now. */
static bool is_alive(struct source *source, uint64_t code)
{
    enum { FROZEN_COUNT = 999999999 }; /* 3.11 gives it to the code that is built into it */
    uint64_t count = word(source, code);
    count -= count - FROZEN_COUNT < UINT16_MAX ? FROZEN_COUNT - 1 : 0;
    bool counts_elsewhere = source->python->plan.object_type > WORD;
    bool is_immortal = (uint32_t)count >= INT32_MAX / 2 && source->python->minor >= 12;
    return counts_elsewhere || (count && (count < UINT16_MAX || is_immortal));
}

static const struct us_python_code *read_code(struct us_reading *reading, struct source *source,
                                              uint64_t address, uint32_t fingerprint)
{
    const struct us_python_plan *plan = &source->python->plan;
    struct us_python_traits traits = read_traits(source, address);
    if (source->failed || us_python_fingerprint(&traits) != fingerprint ||
        word(source, address + plan->object_type) != plan->code_type || !is_alive(source, address))
        return NULL;
    struct us_runtime_text name = {0}, file = {0};
    read_string(source, traits.name, &name);
    read_string(source, traits.file, &file);
    uint64_t size = word(source, traits.lines + plan->object_length);
    struct us_runtime_function found = {.language = US_LANGUAGE_PYTHON,
                                        .first_line = (uint32_t)traits.first_line,
                                        .name = name.bytes,
                                        .file = file.bytes};
    const struct us_runtime_function *function =
        source->failed ? NULL : us_notebook_function(reading->notebook, found, 0);
    if (!function)
        return NULL;
    size = size <= LARGEST_LINE_TABLE ? size : 0;
    struct us_python_code *code = us_notebook_add(reading->notebook, fingerprint + UINT64_C(1),
                                                  address, sizeof *code + (size_t)size);
    if (!code)
        return NULL;
    code->function = function;
    code->is_shim = !traits.first_line && traits.file == traits.name;
    /* A table too large to be copied is believed only while its owner is seen to live. */
    uint64_t table = traits.lines + plan->bytes_text;
    if (!read_copy(source->copies, table, code->line_table, (size_t)size)) {
        source->copies = (struct us_bytes){0};
        traits = read_traits(source, address);
        if (!fetch(source, table, code->line_table, (size_t)size) || source->failed ||
            us_python_fingerprint(&traits) != fingerprint || !is_alive(source, address))
            return code;
    }
    code->line_table_size = (size_t)size;
    return code;
}

const struct us_python_code *us_python_code(struct us_reading *reading,
                                            const struct us_python_frame *frame,
                                            struct us_bytes copies)
{
    uint64_t address = frame->code & ~(uint64_t)US_PYTHON_TAGS;
    const struct us_python_code *known =
        us_notebook_find(reading->notebook, frame->fingerprint + UINT64_C(1), address);
    struct source source = {reading->layout, reading->remote, copies, false};
    return known ? known : read_code(reading, &source, address, frame->fingerprint);
}
