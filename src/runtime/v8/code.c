#include "runtime/v8/code.h"

#include "runtime/v8/deopt.h"
#include "runtime/v8/heap.h"

enum {
    ALIGNMENT = 32,
    LARGEST_CODE = 512 << 10,
    INSTRUCTIONS_CODE = 8,
    CODE_INSTRUCTIONS = 32,
    CODE_START = 40,
    WRAPPED_SHARED = 8,
    KIND_REGEXP = 3, /* or in some versions 4, which in the others is never on the heap */
    INLINING_SIZE = 16,
};

/* V8 numbers each optimization. Baseline code is vouched for by its bytecode. */
static uint64_t read_identity(struct us_reading *reading, const struct us_v8_code *code)
{
    const struct us_v8_version *version = us_v8_version(reading);
    uint64_t data =
        code->kind == US_V8_OTHER ? 0 : us_v8_field(reading, code->object, version->code_data);
    uint64_t serial = code->kind == US_V8_OPTIMIZED
                          ? us_v8_element(reading, data, us_v8_constant(reading, US_V8_DEOPT_ID))
                          : 0;
    int32_t size = us_remote_int(reading->remote, code->object - 1 + version->code_size);
    return us_hash_pair(data, serial ^ (uint32_t)size);
}

static bool is_still_there(struct us_reading *reading, struct us_v8_code *code)
{
    if (us_remote_is_fresh(reading->remote, code->place.checked_at))
        return true;
    uint64_t header =
        code->place.start + 1 - (uint64_t)us_v8_constant(reading, US_V8_CODE_HEADER_SIZE);
    if (us_v8_field(reading, header, INSTRUCTIONS_CODE) != code->object ||
        us_v8_field(reading, code->object, CODE_INSTRUCTIONS) != header ||
        read_identity(reading, code) != code->identity)
        return reading->remote->gone;
    code->place.checked_at = reading->remote->since;
    return true;
}

static struct us_v8_code *read_code(struct us_reading *reading, uint64_t start, uint64_t object)
{
    const struct us_v8_version *version = us_v8_version(reading);
    struct us_v8_code *code = us_notebook_find(reading->notebook, US_V8_CODES, start);
    if (code && is_still_there(reading, code))
        return code;
    uint64_t certain_from =
        code ? us_remote_doubt_until(reading->remote, code->place.checked_at) : 0;
    code = us_notebook_add(reading->notebook, US_V8_CODES, start, sizeof *code);
    if (!code)
        return NULL;
    int32_t kind = us_remote_int(reading->remote, object - 1 + version->code_flags) &
                   us_v8_constant(reading, US_V8_KIND_MASK);
    int32_t baseline = us_v8_constant(reading, US_V8_KIND_BASELINE);
    *code = (struct us_v8_code){
        .kind = kind < baseline    ? US_V8_OTHER
                : kind == baseline ? US_V8_BASELINE
                                   : US_V8_OPTIMIZED,
        .is_regular_expression = kind == KIND_REGEXP || kind == KIND_REGEXP + 1,
        .is_maglev = kind == baseline + 1,
        .object = object,
        .data = us_v8_field(reading, object, version->code_data),
        .place = {start, (uint32_t)us_remote_int(reading->remote, object - 1 + version->code_size),
                  .certain_from = certain_from},
    };
    us_place_code(reading, &code->place);
    code->identity = read_identity(reading, code);
    if (code->kind == US_V8_BASELINE)
        code->data = us_v8_unwrap_bytecode(reading, code->data);
    if (code->kind == US_V8_OPTIMIZED) {
        code->shared = us_v8_element(reading, code->data, version->deopt_shared);
        if (version->wraps_shared)
            code->shared = us_v8_field(reading, code->shared, WRAPPED_SHARED);
    }
    return code;
}

/* Nothing lists the code, but each piece follows a header, and that and its object point to each
 * other. */
static struct us_v8_code *search_back(struct us_reading *reading, uint64_t address, uint64_t floor)
{
    uint64_t header_size = (uint64_t)us_v8_constant(reading, US_V8_CODE_HEADER_SIZE);
    for (uint64_t start = address - address % ALIGNMENT;
         start > floor && address - start < LARGEST_CODE; start -= ALIGNMENT) {
        uint64_t header = start + 1 - header_size;
        reading->remote->failed = false;
        uint64_t map = us_v8_field(reading, header, 0);
        uint64_t object = us_v8_field(reading, header, INSTRUCTIONS_CODE);
        if (reading->remote->failed)
            break;
        if (us_v8_is_object(map) && !((map | object) >> 56) &&
            us_v8_field(reading, object, CODE_START) == start &&
            us_v8_has_type(reading, header, US_V8_TYPE_INSTRUCTIONS) &&
            us_v8_has_type(reading, object, US_V8_TYPE_CODE)) {
            struct us_v8_code *code = read_code(reading, start, object);
            return code && address - start < code->place.size ? code : NULL;
        }
    }
    return NULL;
}

static struct us_v8_code *find_code(struct us_reading *reading, uint64_t address, uint64_t floor)
{
    struct us_v8_code *noted = (struct us_v8_code *)us_placed_code(reading, address);
    return noted && is_still_there(reading, noted) ? noted : search_back(reading, address, floor);
}

/* For the caller to free. */
static uint8_t *read_positions(struct us_reading *reading, const struct us_v8_code *code,
                               size_t *size)
{
    return us_v8_bytes(
        reading, us_v8_field(reading, code->object, us_v8_version(reading)->code_positions), size);
}

/* The table has the size of the prologue, and then that of the code for each bytecode. */
static int64_t find_bytecode(struct us_reading *reading, const struct us_v8_code *code,
                             struct us_bytes table, uint64_t code_offset)
{
    enum { WIDE = 0, EXTRA_WIDE = 1 };
    const struct us_v8_layout *v8 = reading->layout;
    uint64_t first = code->data - 1 + (uint64_t)us_v8_constant(reading, US_V8_BYTECODE_DATA);
    struct us_cursor cursor = us_cursor_over(table, false);
    uint64_t end = us_read_uleb(&cursor);
    if (code_offset < end)
        return -1;
    for (uint64_t offset = 0, size = 1; size && us_cursor_left(&cursor); offset += size) {
        end += us_read_uleb(&cursor);
        if (code_offset < end)
            return reading->remote->failed ? INT64_MIN : (int64_t)offset;
        uint8_t bytecode = (uint8_t)us_remote_number(reading->remote, first + offset, 1);
        size = v8->bytecode_sizes[0][bytecode];
        if (bytecode == WIDE || bytecode == EXTRA_WIDE)
            size += v8->bytecode_sizes[1 + bytecode][(uint8_t)us_remote_number(
                reading->remote, first + offset + 1, 1)];
    }
    return INT64_MIN;
}

/* Returns how many, or zero on failure. */
static size_t find_inlined(struct us_reading *reading, const struct us_v8_code *code,
                           struct us_v8_position position,
                           struct us_v8_inlined inlined[US_V8_MOST_INLINED])
{
    uint64_t literals =
        us_v8_element(reading, code->data, us_v8_constant(reading, US_V8_DEOPT_LITERALS));
    uint64_t calls =
        us_v8_element(reading, code->data, us_v8_constant(reading, US_V8_DEOPT_INLININGS));
    int64_t call_count =
        us_v8_integer(us_v8_field(reading, calls, US_V8_ARRAY_LENGTH)) / INLINING_SIZE;
    for (size_t count = 0; count < US_V8_MOST_INLINED && position.inlining < call_count;) {
        int64_t call = US_V8_ARRAY_DATA + position.inlining * INLINING_SIZE;
        int32_t literal =
            position.inlining < 0 ? -1 : (int32_t)us_v8_field(reading, calls, call + 8);
        uint64_t shared =
            literal < 0 ? code->shared : us_v8_strong(us_v8_element(reading, literals, literal));
        inlined[count] = (struct us_v8_inlined){us_v8_function(reading, shared), position.offset};
        if (!inlined[count++].function)
            break;
        if (position.inlining < 0)
            return count;
        position = us_v8_position_of(us_v8_field(reading, calls, call));
    }
    return 0;
}

static void find_optimized(struct us_reading *reading, const struct us_frame *frame,
                           struct us_v8_site *site,
                           struct us_v8_inlined inlined[US_V8_MOST_INLINED])
{
    const struct us_v8_code *code = site->code;
    if (!frame->exact && us_v8_frames_at_call(reading, code->data, &code->place, code->is_maglev,
                                              frame->ip, inlined, &site->count)) {
        if (site->count && inlined[site->count - 1].function->shared != code->shared)
            site->count = 0;
        return;
    }
    size_t size;
    uint8_t *table = read_positions(reading, code, &size);
    int64_t offset = (int64_t)(us_frame_site(frame) - code->place.start);
    struct us_v8_position position =
        us_v8_find_position(reading, (struct us_bytes){table, size}, offset);
    free(table);
    site->count = reading->remote->failed ? 0 : find_inlined(reading, code, position, inlined);
    site->lacks_lines = !size || (code->is_maglev && site->count > 1);
    for (size_t i = 1; code->is_maglev && i < site->count; i++)
        inlined[i].offset = -1;
}

static const struct us_v8_site *read_site(struct us_reading *reading, struct us_v8_code *code,
                                          const struct us_frame *frame)
{
    struct us_v8_inlined inlined[US_V8_MOST_INLINED];
    struct us_v8_site found = {.code = code};
    uint64_t offset = us_frame_site(frame) - code->place.start;
    reading->remote->failed = false;
    if (code->kind == US_V8_BASELINE) {
        size_t size;
        uint8_t *table = read_positions(reading, code, &size);
        found.bytecode_offset =
            find_bytecode(reading, code, (struct us_bytes){table, size}, offset);
        free(table);
    } else if (code->kind == US_V8_OPTIMIZED) {
        find_optimized(reading, frame, &found, inlined);
    }
    struct us_v8_site *site =
        us_notebook_add(reading->notebook, frame->exact ? US_V8_SAMPLED_SITES : US_V8_CALL_SITES,
                        frame->ip, sizeof *site + found.count * sizeof *site->frames);
    if (!site)
        return NULL;
    *site = found;
    if (found.count)
        us_doubt_code_until(&code->place, inlined[found.count - 1].function->certain_from);
    for (size_t i = 0; i < found.count; i++) {
        site->frames[i].function = inlined[i].function->function;
        site->frames[i].line = us_v8_line(inlined[i].function, inlined[i].offset);
        if (inlined[i].offset < 0 && !found.lacks_lines) /* the prologue */
            site->frames[i].line = inlined[i].function->function->first_line;
    }
    return site;
}

const struct us_v8_site *us_v8_site(struct us_reading *reading, const struct us_frame *frame)
{
    const struct us_v8_site *site = us_notebook_find(
        reading->notebook, frame->exact ? US_V8_SAMPLED_SITES : US_V8_CALL_SITES, frame->ip);
    if (site &&
        (us_remote_is_in_use(reading->remote, site->code->place.checked_at,
                             &site->code->place.seen_at) ||
         is_still_there(reading, site->code)) &&
        (site->count || site->code->kind != US_V8_OPTIMIZED))
        return site;
    struct us_v8_code *code = find_code(reading, us_frame_site(frame), frame->region->start);
    return code ? read_site(reading, code, frame) : NULL;
}
