/* A unit's functions are listed when it is first needed, and a function's inlined calls when that
 * is. */
#include "dwarf/reader.h"

enum { MAX_REFERENCES = 16 };

static bool has_code(const struct us_abbreviation *abbreviation)
{
    return abbreviation->attributes & (1U << US_AT_HIGH_PC | 1U << US_AT_RANGES);
}

static bool add_function(struct us_unit *unit, const struct us_entry *entry, uint64_t offset)
{
    size_t before = unit->function_ranges.count;
    if (!us_vec_push(&unit->functions, (struct us_scope){.offset = offset}))
        return us_no_memory(unit->file->dwarf->diagnostics);
    bool added =
        us_entry_extents(unit, entry, (uint32_t)unit->functions.count - 1, &unit->function_ranges);
    unit->functions.count -= unit->function_ranges.count == before;
    return added;
}

/* Functions can be defined inside namespaces, types and other functions, so nothing is jumped. */
static void list_functions(struct us_unit *unit)
{
    struct us_dwarf *dwarf = unit->file->dwarf;
    struct us_cursor cursor = us_unit_cursor(unit, unit->root_offset);
    for (bool going = us_dwarf_spend(dwarf, us_cursor_left(&cursor));
         going && us_cursor_left(&cursor);) {
        size_t offset = cursor.offset;
        const struct us_abbreviation *abbreviation = us_entry_begin(unit, &cursor);
        if (abbreviation && abbreviation->tag == DW_TAG_subprogram && has_code(abbreviation)) {
            struct us_entry entry;
            us_entry_read(unit, &cursor, abbreviation, &entry);
            going = !cursor.failed && add_function(unit, &entry, offset);
        } else if (abbreviation) {
            us_entry_skip(unit, &cursor, abbreviation);
        }
    }
    if (cursor.failed)
        us_dwarf_damaged(dwarf);
    if (!us_ranges_sort(&unit->function_ranges))
        us_no_memory(dwarf->diagnostics);
}

static bool add_call(struct us_unit *unit, struct us_cursor *cursor,
                     const struct us_abbreviation *abbreviation, uint64_t offset)
{
    struct us_entry entry;
    us_entry_read(unit, cursor, abbreviation, &entry);
    uint32_t next = (uint32_t)unit->calls.count + 1;
    struct us_scope call = {.offset = offset,
                            .call_file = (uint32_t)us_entry_number(&entry, US_AT_CALL_FILE),
                            .call_line = (uint32_t)us_entry_number(&entry, US_AT_CALL_LINE),
                            .first_range = (uint32_t)unit->call_ranges.count,
                            .first_call = next,
                            .end_call = next};
    if (cursor->failed || !us_entry_extents(unit, &entry, 0, &unit->call_ranges))
        return false;
    call.end_range = (uint32_t)unit->call_ranges.count;
    return us_vec_push(&unit->calls, call) || us_no_memory(unit->file->dwarf->diagnostics);
}

/* The calls whose children are being read. */
struct nest {
    struct {
        uint32_t call;
        size_t depth;
    } open[US_MAX_INLINE_DEPTH - 1];
    size_t count;
};

static void close_calls(struct us_unit *unit, struct nest *nest, size_t depth)
{
    while (nest->count && nest->open[nest->count - 1].depth >= depth)
        unit->calls.items[nest->open[--nest->count].call].end_call = (uint32_t)unit->calls.count;
}

static void list_calls(struct us_unit *unit, uint64_t function)
{
    struct us_cursor cursor = us_unit_cursor(unit, function);
    struct nest nest;
    nest.count = 0;
    size_t depth = 0, nested_function = 0; /* the depth of one that we are inside, or zero */
    do {
        size_t offset = cursor.offset;
        const struct us_abbreviation *abbreviation = us_entry_begin(unit, &cursor);
        if (!abbreviation) {
            close_calls(unit, &nest, --depth);
            nested_function = depth > nested_function ? nested_function : 0;
            continue;
        }
        if (abbreviation->tag != DW_TAG_inlined_subroutine || nested_function ||
            nest.count == US_COUNT_OF(nest.open)) {
            us_entry_skip(unit, &cursor, abbreviation);
        } else if (!add_call(unit, &cursor, abbreviation, offset)) {
            break;
        } else if (abbreviation->has_children) {
            nest.open[nest.count].call = (uint32_t)unit->calls.count - 1;
            nest.open[nest.count++].depth = depth;
        }
        if (abbreviation->tag == DW_TAG_subprogram && abbreviation->has_children &&
            !nested_function)
            nested_function = depth;
        depth += abbreviation->has_children;
    } while (depth && !cursor.failed);
    close_calls(unit, &nest, 0);
    us_dwarf_spend(unit->file->dwarf, cursor.offset - function);
}

static struct us_scope *call_within(struct us_unit *unit, const struct us_scope *scope,
                                    uint64_t address)
{
    for (uint32_t i = scope->first_call; i < scope->end_call; i = unit->calls.items[i].end_call) {
        struct us_scope *call = &unit->calls.items[i];
        for (uint32_t range = call->first_range; range < call->end_range; range++)
            if (address - unit->call_ranges.items[range].start <
                unit->call_ranges.items[range].size)
                return call;
    }
    return NULL;
}

size_t us_unit_scopes(struct us_unit *unit, uint64_t address,
                      struct us_scope *scopes[US_MAX_INLINE_DEPTH])
{
    if (!unit->scopes_loaded) {
        unit->scopes_loaded = true;
        unit->body = us_entry_has(&unit->root, US_AT_DWO_NAME) ? us_split_unit(unit) : NULL;
        /* Without its split unit, a skeleton may still list the inlined calls. */
        if (!unit->body)
            unit->body = unit;
        list_functions(unit->body);
    }
    unit = unit->body;
    const struct us_range *range = us_first_claim(&unit->function_ranges, address);
    if (!range)
        return 0;
    struct us_scope *scope = &unit->functions.items[range->item];
    if (!scope->expanded && unit->file->dwarf->budget) {
        scope->expanded = true;
        scope->first_call = (uint32_t)unit->calls.count;
        list_calls(unit, scope->offset);
        scope->end_call = (uint32_t)unit->calls.count;
    }
    size_t count = 0;
    for (; scope && count < US_MAX_INLINE_DEPTH; scope = call_within(unit, scope, address))
        scopes[count++] = scope;
    return count;
}

/* From a copy of a function to its definition, and from there to its declaration. */
static struct us_unit *follow(struct us_unit *unit, const struct us_entry *entry, uint64_t *offset)
{
    enum us_attribute link = us_entry_has(entry, US_AT_ORIGIN) ? US_AT_ORIGIN : US_AT_SPECIFICATION;
    return us_entry_has(entry, link) ? us_unit_follow(unit, entry->values[link], offset) : NULL;
}

/* The linkage name is often several references away, on the declaration. */
static void name_scope(struct us_unit *unit, struct us_scope *scope)
{
    uint64_t offset = scope->offset;
    struct us_entry entry;
    for (unsigned i = 0; i < MAX_REFERENCES && unit && us_entry_at(unit, offset, &entry); i++) {
        const char *linkage = us_entry_string(unit, &entry, US_AT_LINKAGE_NAME);
        if (linkage || !scope->name) {
            scope->name = linkage ? linkage : us_entry_string(unit, &entry, US_AT_NAME);
            scope->definition = (uint32_t)us_hash_pair((uintptr_t)unit->file, offset) | 1;
        }
        unit = linkage ? NULL : follow(unit, &entry, &offset);
    }
}

const char *us_scope_name(struct us_unit *unit, struct us_scope *scope)
{
    if (!scope->named)
        name_scope(unit->body, scope);
    scope->named = true;
    return scope->name;
}

struct us_origin us_scope_origin(struct us_unit *unit, const struct us_scope *scope,
                                 bool spares_external_file)
{
    struct us_origin origin = {0};
    uint64_t offset = scope->offset;
    struct us_entry entry;
    struct us_unit *declaring = NULL;
    uint64_t file = 0;
    unit = unit->body;
    for (unsigned i = 0; i < MAX_REFERENCES && unit && us_entry_at(unit, offset, &entry); i++) {
        if (!declaring && us_entry_has(&entry, US_AT_DECL_FILE)) {
            declaring = unit->skeleton;
            file = entry.values[US_AT_DECL_FILE].number;
        }
        if (!origin.line)
            origin.line = (uint32_t)us_entry_number(&entry, US_AT_DECL_LINE);
        origin.is_external |= us_entry_has(&entry, US_AT_EXTERNAL) &&
                              (entry.values[US_AT_EXTERNAL].form == DW_FORM_flag_present ||
                               entry.values[US_AT_EXTERNAL].number);
        unit = follow(unit, &entry, &offset);
    }
    if (declaring && !(origin.is_external && spares_external_file))
        origin.file = us_unit_file(declaring, file);
    return origin;
}
