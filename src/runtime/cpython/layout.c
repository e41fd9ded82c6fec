#include "runtime/cpython/layout.h"

#include "base/error.h"

#define ABSENT US_PYTHON_ABSENT

enum {
    OLDEST_MINOR = 9,
    FIRST_SELF_DESCRIBING = 13,
    FIRST_WITH_BASE_FRAME = 15,
    NEWEST_MINOR = 15,
    WORD = 8
};
enum { SERIAL_AFTER_FIRST_LINE = 24 }; /* bytes; no version describes co_version */

/* Of 64-bit builds, by offsetof() in each version's headers. `first_interpreter` is relative to
 * _PyRuntime. `frame_state` is f_executing in 3.9, and later the top byte of the depth of the
 * frame's stack of values, which is -1 while the evaluator has that in a register. */
#define COMMON_FIELDS                                                                              \
    .thread_next = 8, .thread_base_frame = ABSENT, .frame_copy = ABSENT, .code_copies = ABSENT,    \
    .object_type = 8, .object_length = 16, .bytes_text = 32
#define HEAP_FRAME_FIELDS                                                                          \
    .first_interpreter = 32, .interpreter_threads = 8, .thread_id = 176, .current_frame = 24,      \
    .frame_previous = 24, .frame_code = 32, .frame_owner = ABSENT, .frame_is_entry = ABSENT,       \
    .code_first_line = 40, .code_file = 104, .code_name = 112, .code_serial = ABSENT,              \
    .code_lines = 120, .string_text = 48
#define LIGHT_FRAME_FIELDS                                                                         \
    .first_interpreter = 40, .thread_c_frame = 56, .frame_is_in_c_frame = true,                    \
    .frame_position = 56, .code_file = 112, .code_name = 128, .code_lines = 136

static const struct us_python old_versions[FIRST_SELF_DESCRIBING - OLDEST_MINOR] = {
    {.plan = {COMMON_FIELDS, HEAP_FRAME_FIELDS, .thread_c_frame = ABSENT, .frame_position = 104,
              .position_scale = 1, .frame_state = 116, .state_running = 1, .wide_string_text = 72}},
    {.plan = {COMMON_FIELDS, HEAP_FRAME_FIELDS, .thread_c_frame = 48, .frame_position = 96,
              .position_scale = 2, .frame_state = 83, .state_running = 0xff, .c_frame_previous = 8,
              .wide_string_text = 72}},
    {.plan = {COMMON_FIELDS, LIGHT_FRAME_FIELDS, .interpreter_threads = 16, .thread_id = 152,
              .current_frame = 8, .frame_code = 32, .frame_previous = 48, .frame_owner = ABSENT,
              .frame_is_entry = 68, .code_first_line = 72, .code_serial = ABSENT,
              .code_instructions = 184, .string_text = 48, .wide_string_text = 72,
              .frame_state = 67, .state_running = 0xff, .c_frame_previous = 16}},
    {.plan = {COMMON_FIELDS, LIGHT_FRAME_FIELDS, .interpreter_threads = 72, .thread_id = 136,
              .frame_previous = 8, .frame_owner = 70, .frame_is_entry = ABSENT,
              .code_first_line = 68, .code_serial = 92, .code_instructions = 192, .string_text = 40,
              .wide_string_text = 56, .frame_state = ABSENT, .c_frame_previous = 8}},
};

/* _PyRuntime opens with a table of offsets, in groups of which each starts with a size. */
enum group { RUNTIME, INTERPRETER, THREAD, FRAME, CODE, OBJECT, BYTES, STRING, GROUPS };
enum { VERSION_WORD = 1, FREE_THREADED_WORD };
static const uint8_t group_starts[][GROUPS] = {
    {3, 6, 19, 28, 34, 44, 64, 67},
    {3, 6, 22, 31, 39, 50, 74, 77},
    {3, 6, 22, 39, 47, 58, 86, 89},
};

struct table {
    struct us_words words;
    const uint8_t *starts;
    bool too_large;
};

static uint16_t offset(struct table *table, enum group group, size_t index)
{
    uint64_t value = us_word(table->words, table->starts[group] + index);
    table->too_large |= value >= ABSENT;
    return (uint16_t)value;
}

static bool read_own_description(struct us_python *python, struct us_bytes runtime)
{
    struct us_cursor cursor = us_cursor_over(runtime, US_HOST_BIG_ENDIAN);
    const uint8_t *starts = group_starts[python->minor - FIRST_SELF_DESCRIBING];
    struct table table = {us_read_words(&cursor, starts[STRING] + 4U), starts, false};
    if (cursor.failed || memcmp(runtime.data, "xdebugpy", WORD) != 0 ||
        (us_word(table.words, VERSION_WORD) >> 16 & 0xff) != python->minor)
        return false;
    bool free_threaded = us_word(table.words, FREE_THREADED_WORD);
    bool has_copies = free_threaded && python->minor > FIRST_SELF_DESCRIBING;
    bool has_base_frame = python->minor >= FIRST_WITH_BASE_FRAME;
    python->plan = (struct us_python_plan){
        .first_interpreter = offset(&table, RUNTIME, 2),
        .interpreter_next = offset(&table, INTERPRETER, 2),
        .interpreter_threads = offset(&table, INTERPRETER, 3),
        .thread_next = offset(&table, THREAD, 2),
        .thread_id = offset(&table, THREAD, has_base_frame ? 8 : 5),
        .thread_base_frame = has_base_frame ? offset(&table, THREAD, 5) : ABSENT,
        .thread_c_frame = ABSENT,
        .current_frame = offset(&table, THREAD, 4),
        .frame_previous = offset(&table, FRAME, 1),
        .frame_code = offset(&table, FRAME, 2),
        .frame_position = offset(&table, FRAME, 3),
        .frame_owner = offset(&table, FRAME, 5),
        .frame_is_entry = ABSENT,
        .frame_state = ABSENT,
        .frame_copy = has_copies ? offset(&table, FRAME, 7) : ABSENT,
        .code_file = offset(&table, CODE, 1),
        .code_name = offset(&table, CODE, 3),
        .code_lines = offset(&table, CODE, 4),
        .code_first_line = offset(&table, CODE, 5),
        .code_instructions = offset(&table, CODE, 9),
        .code_copies = has_copies ? offset(&table, CODE, 10) : ABSENT,
        .object_type = offset(&table, OBJECT, 1),
        .object_length = offset(&table, BYTES, 1),
        .bytes_text = offset(&table, BYTES, 2),
        .string_text = offset(&table, STRING, 3),
    };
    python->plan.wide_string_text = (uint16_t)(python->plan.string_text + 2 * WORD);
    python->plan.code_serial = (uint16_t)(python->plan.code_first_line + SERIAL_AFTER_FIRST_LINE);
    python->plan.string_kind_shift = has_copies ? 8 : 2;
    return !table.too_large;
}

/* How much of a structure holds these fields. */
static uint16_t extent(const uint16_t *fields, size_t count)
{
    unsigned end = 0;
    for (size_t i = 0; i < count; i++)
        if (fields[i] != ABSENT && fields[i] + 8U > end)
            end = fields[i] + 8U;
    return end < ABSENT ? (uint16_t)end : ABSENT;
}

static bool measure(struct us_python_plan *plan)
{
    const uint16_t frame[] = {plan->frame_previous, plan->frame_code,     plan->frame_position,
                              plan->frame_owner,    plan->frame_is_entry, plan->frame_copy,
                              plan->frame_state};
    const uint16_t code[] = {plan->code_name,     plan->code_serial,     plan->code_file,
                             plan->code_lines,    plan->code_first_line, plan->code_copies,
                             plan->object_length, plan->object_type};
    plan->frame_size = extent(frame, US_COUNT_OF(frame));
    plan->code_size = extent(code, US_COUNT_OF(code));
    return plan->frame_size <= US_PYTHON_BLOCK && plan->code_size <= US_PYTHON_BLOCK;
}

/* Before 3.11 there is no number to read, but each version brought new functions. */
static unsigned find_minor(const struct us_exports *exports)
{
    const struct us_export *version = us_exports_find(exports, "Py_Version");
    if (!version)
        return us_exports_find(exports, "PyIter_Send")       ? 10
               : us_exports_find(exports, "PyFrame_GetBack") ? 9
                                                             : 0;
    struct us_cursor cursor = us_cursor_over(version->bytes, US_HOST_BIG_ENDIAN);
    uint64_t number = us_read_u64(&cursor);
    bool is_settled = (number >> 4 & 0xf) >= 0xc; /* a release, or a candidate */
    return number >> 24 == 3 && is_settled ? number >> 16 & 0xff : 0;
}

bool us_python_recognize(struct us_python *python, const struct us_exports *exports,
                         bool *supported)
{
    const struct us_export *runtime = us_exports_find(exports, "_PyRuntime");
    const struct us_export *evaluator = us_exports_find(exports, "_PyEval_EvalFrameDefault");
    uint64_t code_type = us_exports_address(exports, "PyCode_Type");
    if (!evaluator || !code_type)
        return false;
    unsigned minor = find_minor(exports);
    *supported = runtime && minor >= OLDEST_MINOR && minor <= NEWEST_MINOR;
    if (!*supported)
        return true;
    if (minor < FIRST_SELF_DESCRIBING) {
        *python = old_versions[minor - OLDEST_MINOR];
        python->plan.string_kind_shift = 2;
        /* A build that traces references has two more words in every object. */
        *supported = !us_exports_find(exports, "_Py_ForgetReference");
    }
    python->minor = minor;
    if (minor >= FIRST_SELF_DESCRIBING)
        *supported = read_own_description(python, runtime->bytes);
    *supported = *supported && measure(&python->plan);
    python->plan.first_interpreter += runtime->address;
    python->plan.code_type = code_type;
    python->evaluator = evaluator->address;
    python->evaluator_size = evaluator->size;
    return true;
}
