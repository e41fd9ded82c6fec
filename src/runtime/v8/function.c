#include "runtime/v8/function.h"

#include "runtime/v8/heap.h"

enum {
    SHARED_DATA = 8,
    WRAPPED_BYTECODE = 8,
    DEBUG_INFO_SCRIPT = 24,
    SCRIPT_FIRST_LINE = 24,
    SCRIPT_ID = 64,
    SCOPE_SLOTS = 8,
    SCOPE_HAS_NAME = 3 << 12,
    SCOPE_HAS_INFERRED_NAME = 1 << 14,
    SCOPE_KIND_SHIFT = 17,
    SCOPE_KIND_MASK = 31,
    KIND_MEMBERS_INITIALIZER = 24, /* then the static one, which is the last kind */
    MOST_LISTED_LOCALS = 74,       /* more have one table in place of their names */
};

struct us_v8_script {
    const char *file;
    bool has_source;
    int64_t first_line;
    uint64_t found_at;
    size_t count;
    uint32_t line_starts[]; /* but the first */
};

struct line_finder {
    US_VEC(uint32_t) starts;
    uint32_t offset;
    uint32_t after_return; /* the offset after the last break, if that was a carriage return */
    bool out_of_memory;
};

static void note_break(struct line_finder *finder, uint32_t character, uint32_t next_offset)
{
    if (character == '\n' && finder->after_return == next_offset - 1 && finder->starts.count)
        finder->starts.items[finder->starts.count - 1] = next_offset;
    else
        finder->out_of_memory |= !us_vec_push(&finder->starts, next_offset);
    finder->after_return = character == '\r' ? next_offset : 0;
}

static bool is_separator(uint32_t character)
{
    enum { LINE_SEPARATOR = 0x2028 }; /* and the next, that of paragraphs */
    return character == '\r' || (character & ~1U) == LINE_SEPARATOR;
}

static uint32_t character_at(const uint8_t *text, size_t index, unsigned width)
{
    return width == 1 ? text[index] : us_load16(text + index * width, US_HOST_BIG_ENDIAN);
}

/* A script can have megabytes. In runs of a fixed length, the compiler tests many at once. */
static bool has_separators(struct us_bytes text, unsigned width)
{
    enum { RUN = 64 };
    if (width == 1)
        return memchr(text.data, '\r', text.size) != NULL;
    uint16_t found = text.size % ((size_t)RUN * 2) != 0;
    for (const uint8_t *run = text.data; !found && run < text.data + text.size;
         run += (size_t)RUN * 2)
        for (size_t i = 0; i < RUN; i++)
            found |= is_separator(character_at(run, i, 2));
    return found;
}

static void find_lines(void *context, struct us_bytes text, unsigned width)
{
    struct line_finder *finder = context;
    bool has_only_newlines = !has_separators(text, width);
    uint32_t count = (uint32_t)(text.size >> (width - 1));
    for (uint32_t i = 0; i < count; i++) {
        if (has_only_newlines) {
            size_t done = (size_t)i * width;
            const uint8_t *next = memchr(text.data + done, '\n', text.size - done);
            if (!next)
                break;
            i = (uint32_t)(next - text.data) >> (width - 1);
        }
        uint32_t character = character_at(text.data, i, width);
        if (character == '\n' || is_separator(character))
            note_break(finder, character, finder->offset + i + 1);
    }
    finder->offset += count;
}

/* An ES module goes by a URL. */
static const char *path_of(struct us_runtime_text *url)
{
    static const char scheme[] = "file://";
    if (strncmp(url->bytes, scheme, strlen(scheme)) != 0)
        return url->bytes;
    char *to = url->bytes;
    for (const char *from = to + strlen(scheme); *from; from++) {
        bool is_escape = *from == '%' && strspn(from + 1, "0123456789ABCDEFabcdef") >= 2;
        *to++ = (char)(is_escape ? strtol((char[]){from[1], from[2], 0}, NULL, 16) : *from);
        from += is_escape ? 2 : 0;
    }
    *to = 0;
    return url->bytes;
}

/* A new script's name and source are young, so the collector soon moves them and uses their place
 * again. They count only if the script pointed to them both before and after they were read. */
static bool read_texts(struct us_reading *reading, uint64_t script, struct us_runtime_text *url,
                       struct line_finder *finder, bool *has_source)
{
    int32_t name_at = us_v8_constant(reading, US_V8_SCRIPT_NAME);
    int32_t source_at = us_v8_constant(reading, US_V8_SCRIPT_SOURCE);
    us_remote_look_again(reading->remote);
    uint64_t name = us_v8_field(reading, script, name_at);
    uint64_t source = us_v8_field(reading, script, source_at);
    us_v8_text(reading, name, url);
    *has_source = us_v8_characters(reading, source, find_lines, finder);
    us_remote_look_again(reading->remote);
    return us_v8_field(reading, script, name_at) == name &&
           us_v8_field(reading, script, source_at) == source && !reading->remote->failed;
}

/* Null if it cannot be read just now. Ids are not used again, but each worker thread counts its
 * own. */
static const struct us_v8_script *read_script(struct us_reading *reading, uint64_t address)
{
    uint64_t key = us_hash_pair(address, us_v8_field(reading, address, SCRIPT_ID));
    struct us_v8_script *script = us_notebook_find(reading->notebook, US_V8_SCRIPTS, key);
    if (script)
        return script;
    int32_t lines_before = us_v8_integer(us_v8_field(reading, address, SCRIPT_FIRST_LINE));
    struct us_runtime_text url = {0};
    struct line_finder finder = {0};
    bool has_source;
    if (read_texts(reading, address, &url, &finder, &has_source) && !finder.out_of_memory)
        script = us_notebook_add(reading->notebook, US_V8_SCRIPTS, key,
                                 sizeof *script + finder.starts.count * sizeof(uint32_t) +
                                     url.length + 1);
    if (script) {
        *script = (struct us_v8_script){.has_source = has_source,
                                        .first_line = 1 + (int64_t)lines_before,
                                        .found_at = reading->remote->now};
        for (; script->count < finder.starts.count; script->count++)
            script->line_starts[script->count] = finder.starts.items[script->count];
        const char *path = path_of(&url);
        script->file = memcpy(script->line_starts + script->count, path, strlen(path) + 1);
    }
    reading->notebook->out_of_memory |= finder.out_of_memory;
    us_vec_free(&finder.starts);
    return script;
}

static uint32_t line_in(const struct us_v8_script *script, int64_t offset)
{
    if (!script->has_source || offset < 0)
        return 0;
    size_t low = 0, high = script->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (script->line_starts[middle] <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    int64_t line = script->first_line + (int64_t)low;
    return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}

uint32_t us_v8_line(const struct us_v8_function *function, int64_t offset)
{
    /* Code that no statement gave rise to may have the script's start for its place. */
    uint32_t line = line_in(function->script, offset);
    return line < function->function->first_line ? 0 : line;
}

static uint64_t scope_slot(struct us_reading *reading, uint64_t scope, int64_t index)
{
    return us_v8_field(reading, scope, SCOPE_SLOTS + index * 8);
}

/* From node 24, the functions that set a class's fields have the name of its constructor. */
static void name_initializer(const struct us_reading *reading, uint32_t flags,
                             struct us_runtime_text *name)
{
    int past = (int)(flags >> SCOPE_KIND_SHIFT & SCOPE_KIND_MASK) - KIND_MEMBERS_INITIALIZER;
    if (past < 0)
        return;
    const char *text = past > us_v8_version(reading)->splits_initializers
                           ? "<static_initializer>"
                           : "<instance_members_initializer>";
    name->length = 0;
    us_runtime_text_append(name, (struct us_bytes){(const uint8_t *)text, strlen(text)}, 1);
}

/* A scope's slots: a header, its locals' names and then their kinds, its own name and that one's
 * slot, the name that was inferred from an assignment, and the range of its source. Returns where
 * that starts, or less than zero on failure. */
static int64_t read_scope(struct us_reading *reading, uint64_t scope, struct us_runtime_text *name)
{
    enum { EARLY_POSITION = 3 };
    uint64_t word = scope_slot(reading, scope, 0);
    uint32_t flags = (uint32_t)word ? (uint32_t)word : (uint32_t)(word >> 32);
    int64_t locals =
        us_v8_integer(scope_slot(reading, scope, us_v8_constant(reading, US_V8_SCOPE_LOCAL_COUNT)));
    int64_t index = us_v8_constant(reading, US_V8_SCOPE_FIRST_VARIABLE) + locals +
                    (locals <= MOST_LISTED_LOCALS ? locals : 1);
    if (flags & SCOPE_HAS_NAME) {
        uint64_t own = scope_slot(reading, scope, index);
        if (us_v8_is_object(own) && !us_v8_text(reading, own, name))
            return -1;
        index += 2;
    }
    if ((flags & SCOPE_HAS_INFERRED_NAME) && !name->length)
        us_v8_text(reading, scope_slot(reading, scope, index), name);
    index += (flags & SCOPE_HAS_INFERRED_NAME) != 0;
    name_initializer(reading, flags, name);
    uint64_t start = scope_slot(
        reading, scope, us_v8_version(reading)->scope_opens_with_position ? EARLY_POSITION : index);
    return (uint32_t)start ? -1 : us_v8_integer(start);
}

/* Returns the time from which the successor is certain. */
static uint64_t note_replacement(struct us_reading *reading, uint64_t checked_at)
{
    ((struct us_v8_layout *)reading->layout)->replaced_at = reading->remote->now;
    return us_remote_doubt_until(reading->remote, checked_at);
}

static const struct us_v8_function *read_function(struct us_reading *reading,
                                                  struct us_v8_function found, uint64_t scope,
                                                  uint64_t script,
                                                  const struct us_v8_function *earlier)
{
    struct us_runtime_text name = {0};
    int64_t start = read_scope(reading, scope, &name);
    found.script = start < 0 || reading->remote->failed ? NULL : read_script(reading, script);
    if (!found.script)
        return NULL;
    struct us_runtime_function function = {.language = US_LANGUAGE_JAVASCRIPT,
                                           .first_line = line_in(found.script, start),
                                           .name = name.length ? name.bytes : "(anonymous)",
                                           .file = found.script->file};
    found.function = us_notebook_function(reading->notebook, function, (uint64_t)start);
    if (earlier)
        found.certain_from = earlier->function == found.function
                                 ? earlier->certain_from
                                 : note_replacement(reading, earlier->checked_at);
    /* While scripts come and go, a new one may follow one that we never saw. */
    uint64_t replaced_at = ((const struct us_v8_layout *)reading->layout)->replaced_at;
    if (!found.certain_from && replaced_at && found.script->found_at > reading->remote->sample_time)
        found.certain_from = us_remote_doubt_until(reading->remote, replaced_at);
    struct us_v8_function *copy =
        found.function
            ? us_notebook_add(reading->notebook, US_V8_FUNCTIONS, found.shared, sizeof found)
            : NULL;
    return copy ? memcpy(copy, &found, sizeof found) : NULL;
}

const struct us_v8_function *us_v8_function(struct us_reading *reading, uint64_t shared)
{
    struct us_remote *remote = reading->remote;
    struct us_v8_function *known = us_notebook_find(reading->notebook, US_V8_FUNCTIONS, shared);
    if (known && us_remote_is_fresh(remote, known->checked_at))
        return known;
    remote->failed = false;
    uint64_t scope = us_v8_field(reading, shared, us_v8_constant(reading, US_V8_SHARED_NAME));
    uint64_t script = us_v8_field(reading, shared, us_v8_version(reading)->shared_script);
    if (!us_v8_has_type(reading, script, US_V8_TYPE_SCRIPT))
        script = us_v8_field(reading, script, DEBUG_INFO_SCRIPT);
    if (!us_v8_has_type(reading, shared, US_V8_TYPE_SHARED) ||
        !us_v8_has_type(reading, script, US_V8_TYPE_SCRIPT))
        return remote->gone ? known : NULL;
    uint64_t identity = us_hash_pair(scope, us_v8_field(reading, script, SCRIPT_ID));
    if (known && (known->identity == identity || remote->gone)) {
        known->checked_at = remote->since;
        return known;
    }
    if (!us_v8_has_type(reading, scope, US_V8_TYPE_SCOPE))
        return remote->gone ? known : NULL;
    return read_function(reading,
                         (struct us_v8_function){.shared = shared, identity, remote->since}, scope,
                         script, known);
}

struct us_v8_position us_v8_position_of(uint64_t bits)
{
    enum { IS_EXTERNAL = 1, OFFSET_BITS = 30, INLINING_BITS = 16 };
    if (bits & IS_EXTERNAL)
        return (struct us_v8_position){-1, -1};
    return (struct us_v8_position){
        (int64_t)(bits >> 1 & ((1U << OFFSET_BITS) - 1)) - 1,
        (int64_t)(bits >> (1 + OFFSET_BITS) & ((1U << INLINING_BITS) - 1)) - 1};
}

static uint64_t read_step(struct us_cursor *cursor)
{
    uint64_t folded = us_read_uleb(cursor);
    return folded >> 1 ^ -(folded & 1);
}

/* Pairs of steps, from the function's entry at minus one. The lowest bits of the first only tell
 * what kind of place it is. */
struct us_v8_position us_v8_find_position(const struct us_reading *reading, struct us_bytes table,
                                          int64_t code_offset)
{
    struct us_cursor cursor = us_cursor_over(table, false);
    uint64_t at = UINT64_MAX, position = 0;
    while (us_cursor_left(&cursor)) {
        at += us_read_uleb(&cursor) >> us_v8_version(reading)->position_flags;
        if ((int64_t)at > code_offset)
            break;
        position += read_step(&cursor);
    }
    return us_v8_position_of(cursor.failed ? 0 : position);
}

uint64_t us_v8_unwrap_bytecode(struct us_reading *reading, uint64_t data)
{
    return us_v8_has_type(reading, data, US_V8_TYPE_BYTECODE)
               ? data
               : us_v8_field(reading, data, WRAPPED_BYTECODE);
}

/* Once a function has baseline code, that leads to its bytecode. */
static uint64_t past_baseline(struct us_reading *reading, uint64_t data)
{
    return us_v8_has_type(reading, data, US_V8_TYPE_CODE)
               ? us_v8_field(reading, data, us_v8_version(reading)->code_data)
               : data;
}

uint64_t us_v8_bytecode_of(struct us_reading *reading, uint64_t shared)
{
    return us_v8_unwrap_bytecode(reading,
                                 past_baseline(reading, us_v8_field(reading, shared, SHARED_DATA)));
}

/* Reads no more than it must. */
static bool owns_bytecode(struct us_reading *reading, uint64_t shared, uint64_t bytecode)
{
    uint64_t data = us_v8_field(reading, shared, SHARED_DATA);
    return data == bytecode || past_baseline(reading, data) == bytecode ||
           us_v8_bytecode_of(reading, shared) == bytecode;
}

static const struct us_v8_bytecode *read_bytecode(struct us_reading *reading, uint64_t address,
                                                  const struct us_v8_function *function,
                                                  const struct us_v8_bytecode *earlier)
{
    uint64_t certain_from = !earlier ? 0
                            : earlier->function->function == function->function
                                ? earlier->certain_from
                                : note_replacement(reading, earlier->checked_at);
    if (certain_from < function->certain_from)
        certain_from = function->certain_from;
    size_t size;
    reading->remote->failed = false;
    uint8_t *table = us_v8_bytes(
        reading, us_v8_field(reading, address, us_v8_version(reading)->bytecode_positions), &size);
    uint32_t length = (uint32_t)(us_v8_field(reading, address, US_V8_ARRAY_LENGTH) >> 32);
    struct us_v8_bytecode *bytecode =
        reading->remote->failed
            ? NULL
            : us_notebook_add(reading->notebook, US_V8_BYTECODES, address, sizeof *bytecode + size);
    if (bytecode) {
        *bytecode = (struct us_v8_bytecode){
            function, reading->remote->since, 0, certain_from, length, size};
        if (size)
            memcpy(bytecode->table, table, size);
    }
    free(table);
    return bytecode;
}

static const struct us_v8_bytecode *bytecode_now(struct us_reading *reading, uint64_t bytecode,
                                                 uint64_t closure, bool trusts_notes)
{
    struct us_remote *remote = reading->remote;
    if (!us_v8_is_object(bytecode))
        return NULL;
    struct us_v8_bytecode *known = us_notebook_find(reading->notebook, US_V8_BYTECODES, bytecode);
    if (known && trusts_notes && us_remote_is_in_use(remote, known->checked_at, &known->seen_at))
        return known;
    /* What the collector leaves of a closure that it has moved still has this field. */
    uint64_t shared = us_v8_field(reading, closure, us_v8_constant(reading, US_V8_FUNCTION_SHARED));
    if (!owns_bytecode(reading, shared, bytecode)) {
        if (!known || !trusts_notes)
            return NULL;
        shared = known->function->shared;
        if (!owns_bytecode(reading, shared, bytecode))
            return remote->gone ? known : NULL;
    }
    const struct us_v8_function *function = us_v8_function(reading, shared);
    if (known && known->function == function) {
        known->checked_at = remote->since;
        return known;
    }
    return function && us_v8_has_type(reading, bytecode, US_V8_TYPE_BYTECODE)
               ? read_bytecode(reading, bytecode, function, known)
               : NULL;
}

const struct us_v8_bytecode *us_v8_bytecode(struct us_reading *reading, uint64_t bytecode,
                                            uint64_t closure, bool trusts_notes)
{
    const struct us_v8_bytecode *found = bytecode_now(reading, bytecode, closure, trusts_notes);
    return found && found->certain_from <= reading->remote->sample_time ? found : NULL;
}

uint32_t us_v8_bytecode_line(const struct us_reading *reading,
                             const struct us_v8_bytecode *bytecode, int64_t offset)
{
    if (offset < -1 || offset >= bytecode->size)
        return 0;
    struct us_bytes table = {bytecode->table, bytecode->table_size};
    uint32_t *line = us_notebook_line(reading->notebook, bytecode, offset);
    if (line && *line == US_NONE)
        *line = us_v8_line(bytecode->function, us_v8_find_position(reading, table, offset).offset);
    return line ? *line : 0;
}
