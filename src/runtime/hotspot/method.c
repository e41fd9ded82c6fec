#include "runtime/hotspot/method.h"

#include "runtime/hotspot/unloading.h"

#include <stdio.h>

enum {
    HAS_LINE_TABLE = 1,
    LONG_PAIR = 0xff,
    SYMBOL_SIZE = US_MAX_RUNTIME_TEXT / 2,
    MOST_TABLE_BYTES = 1 << 16,
    LONGEST_TRUST = 1000 * 1000 * 1000, /* nanoseconds */
};

/* A longer one is cut. */
static bool read_symbol(struct us_reading *reading, uint64_t symbol, char text[SYMBOL_SIZE])
{
    const struct us_jvm *jvm = reading->layout;
    uint64_t length = us_jvm_field(jvm, reading->remote, symbol, US_JVM_SYMBOL_LENGTH);
    size_t size = length < SYMBOL_SIZE ? (size_t)length : SYMBOL_SIZE - 1;
    text[size] = 0;
    return us_remote_read(reading->remote, symbol + jvm->facts[US_JVM_SYMBOL_TEXT], text, size) &&
           size && strlen(text) == size;
}

static bool read_constant(struct us_reading *reading, uint64_t pool, uint64_t index,
                          char text[SYMBOL_SIZE])
{
    const struct us_jvm *jvm = reading->layout;
    uint64_t slot = pool + jvm->facts[US_JVM_SIZEOF_POOL] + index * sizeof(uint64_t);
    return index && index < us_jvm_field(jvm, reading->remote, pool, US_JVM_POOL_LENGTH) &&
           read_symbol(reading, us_remote_word(reading->remote, slot), text);
}

/* The name of a lambda's class ends in an address or a hash, which no two runs share. */
static void drop_hidden_suffix(char *class_name)
{
    char *lambda = strstr(class_name, "$$Lambda");
    char *address = lambda ? lambda + strlen("$$Lambda") : strstr(class_name, "+0x");
    if (!address)
        address = strstr(class_name, "/0x");
    if (address)
        *address = 0;
}

static void read_file(struct us_reading *reading, uint64_t pool, uint64_t class,
                      const char *class_name, char file[US_MAX_RUNTIME_TEXT])
{
    const struct us_jvm *jvm = reading->layout;
    uint64_t index = jvm->facts[US_JVM_POOL_SOURCE_FILE]
                         ? us_jvm_field(jvm, reading->remote, pool, US_JVM_POOL_SOURCE_FILE)
                         : us_jvm_field(jvm, reading->remote, class, US_JVM_CLASS_SOURCE_FILE);
    const char *last_slash = strrchr(class_name, '/');
    size_t package = last_slash ? (size_t)(last_slash + 1 - class_name) : 0;
    memcpy(file, class_name, package);
    if (!read_constant(reading, pool, index, file + package))
        file[0] = 0;
}

static int32_t read_signed(const struct us_jvm *jvm, struct us_cursor *cursor)
{
    uint32_t folded = us_jvm_read_number(jvm, cursor);
    return (int32_t)(folded >> 1 ^ -(folded & 1));
}

/* The table's pairs are in no order: the closest at or before `index` counts. Leaves the cursor
 * at the table's end. */
static uint32_t find_line(const struct us_jvm *jvm, struct us_cursor *table, int64_t index)
{
    int64_t at = 0, line = 0, best_at = -1, best_line = 0;
    for (uint8_t pair; (pair = us_read_u8(table));) {
        at += pair == LONG_PAIR ? read_signed(jvm, table) : pair >> 3;
        line += pair == LONG_PAIR ? read_signed(jvm, table) : pair & 7;
        if (at <= index && (at > best_at || (at == best_at && at < index))) {
            best_at = at;
            best_line = line;
        }
    }
    return best_line > 0 && best_line <= UINT16_MAX ? (uint32_t)best_line : 0;
}

uint32_t us_jvm_line(const struct us_reading *reading, const struct us_jvm_method *method,
                     int64_t index)
{
    struct us_cursor table =
        us_cursor_over((struct us_bytes){method->line_table, method->line_table_size}, false);
    uint32_t *line =
        index < method->code_size ? us_notebook_line(reading->notebook, method, index) : NULL;
    if (line && *line == US_NONE)
        *line = find_line(reading->layout, &table, index < 0 ? 0 : index);
    return line ? *line : 0;
}

static const struct us_runtime_function *read_function(struct us_reading *reading,
                                                       uint64_t constant_part, uint32_t first_line)
{
    const struct us_jvm *jvm = reading->layout;
    struct us_remote *remote = reading->remote;
    char class_name[SYMBOL_SIZE], own_name[SYMBOL_SIZE], signature[SYMBOL_SIZE];
    char name[US_MAX_RUNTIME_TEXT], file[US_MAX_RUNTIME_TEXT];
    uint64_t pool = us_jvm_field(jvm, remote, constant_part, US_JVM_CONSTANT_PART_POOL);
    uint64_t class = us_jvm_field(jvm, remote, pool, US_JVM_POOL_CLASS);
    uint64_t name_index = us_jvm_field(jvm, remote, constant_part, US_JVM_CONSTANT_PART_NAME);
    uint64_t signature_index =
        us_jvm_field(jvm, remote, constant_part, US_JVM_CONSTANT_PART_SIGNATURE);
    if (!read_symbol(reading, us_jvm_field(jvm, remote, class, US_JVM_CLASS_NAME), class_name) ||
        !read_constant(reading, pool, name_index, own_name) ||
        !read_constant(reading, pool, signature_index, signature) || signature[0] != '(')
        return NULL;
    drop_hidden_suffix(class_name);
    read_file(reading, pool, class, class_name, file);
    for (char *slash = class_name; (slash = strchr(slash, '/'));)
        *slash = '.';
    snprintf(name, sizeof name, "%s.%s", class_name, own_name);
    struct us_runtime_function function = {
        .language = US_LANGUAGE_JAVA, .first_line = first_line, .name = name, .file = file};
    return remote->failed ? NULL
                          : us_notebook_function(reading->notebook, function,
                                                 us_hash_bytes(signature, strlen(signature)));
}

/* The table follows the bytecodes, and other tables follow it. */
static struct us_bytes read_line_table(struct us_reading *reading, uint64_t constant_part,
                                       uint64_t start, uint8_t bytes[MOST_TABLE_BYTES])
{
    const struct us_jvm *jvm = reading->layout;
    struct us_remote *remote = reading->remote;
    uint64_t words = us_jvm_field(jvm, remote, constant_part, US_JVM_CONSTANT_PART_WORDS);
    uint64_t room = constant_part + words * sizeof(uint64_t) - start;
    size_t size = room < MOST_TABLE_BYTES ? (size_t)room : MOST_TABLE_BYTES;
    if (!(us_jvm_field(jvm, remote, constant_part, US_JVM_CONSTANT_PART_FLAGS) & HAS_LINE_TABLE) ||
        !us_remote_read(remote, start, bytes, size))
        size = 0;
    return (struct us_bytes){bytes, size};
}

/* Classes are unloaded and their memory is used again, so even a known method is read anew. */
static const struct us_jvm_method *read_method(struct us_reading *reading, uint64_t address,
                                               struct us_jvm_method *known)
{
    const struct us_jvm *jvm = reading->layout;
    struct us_remote *remote = reading->remote;
    uint8_t bytes[MOST_TABLE_BYTES];
    remote->failed = false;
    uint64_t constant_part = us_jvm_field(jvm, remote, address, US_JVM_METHOD_CONSTANT_PART);
    uint64_t code = constant_part + jvm->facts[US_JVM_SIZEOF_CONSTANT_PART];
    uint16_t code_size =
        (uint16_t)us_jvm_field(jvm, remote, constant_part, US_JVM_CONSTANT_PART_CODE_SIZE);
    struct us_cursor table =
        us_cursor_over(read_line_table(reading, constant_part, code + code_size, bytes), false);
    uint32_t first_line = find_line(jvm, &table, 0);
    const struct us_runtime_function *function =
        remote->failed ? NULL : read_function(reading, constant_part, first_line);
    if (!function)
        return remote->gone ? known : NULL;

    struct us_jvm_method *method = known;
    if (!known || known->function != function || known->code != code ||
        known->code_size != code_size || known->line_table_size != table.offset ||
        memcmp(known->line_table, bytes, table.offset) != 0) {
        method = us_notebook_add(reading->notebook, US_JVM_METHODS, address,
                                 sizeof *method + table.offset);
        if (!method)
            return NULL;
        uint64_t certain_from = us_jvm_unloaded_since_sample(reading->layout, remote) ? remote->now
                                : known ? us_remote_doubt_until(remote, known->checked_at)
                                        : 0;
        *method = (struct us_jvm_method){function, code, code_size, .certain_from = certain_from,
                                         .line_table_size = table.offset};
        memcpy(method->line_table, bytes, table.offset);
    }
    method->checked_at = remote->since;
    method->read_for = remote->sample_time;
    return method;
}

/* An unloaded class stays readable until its place is taken, so the method must have been on a
 * stack since the last unloading. The limit in time is for a stack's stale words, once any class
 * has gone. */
static bool was_kept(const struct us_reading *reading, const struct us_jvm_method *method)
{
    const struct us_jvm_unloading *unloading = &((const struct us_jvm *)reading->layout)->unloading;
    return unloading->tells_all && unloading->noticed_at < method->read_for &&
           (!unloading->count || reading->remote->sample_time < method->read_for + LONGEST_TRUST);
}

const struct us_jvm_method *us_jvm_method(struct us_reading *reading, uint64_t address)
{
    if (!address || address % sizeof(uint64_t))
        return NULL;
    struct us_jvm_method *known = us_notebook_find(reading->notebook, US_JVM_METHODS, address);
    if (known && (was_kept(reading, known) || us_jvm_is_in_use(reading->layout, reading->remote,
                                                               known->checked_at, &known->seen_at)))
        return known;
    return read_method(reading, address, known);
}
