#include "profile/identity.h"

#include "base/map.h"
#include "object/details.h"
#include "object/symbols/demangle.h"
#include "object/symbols/spelling.h"

#include <inttypes.h>

enum { TWINS_NAMED = 2 };

static struct us_object *object_of(const struct us_location *location)
{
    return location->binary && location->binary->has_names ? location->binary->object : NULL;
}

static bool is_physical(const struct us_identity *identity)
{
    return identity->line == us_location_physical(identity->location);
}

static bool is_generated(const struct us_identity *identity)
{
    struct us_object *object = object_of(identity->location);
    return object && us_object_key(object)->kind == US_OBJECT_JIT;
}

static const struct us_symtab *symtab_of(struct us_object *object)
{
    return object ? us_object_symbols(object) : NULL;
}

const char *us_demangle_in(struct us_object *object, struct us_arena *arena, const char *name)
{
    const char *shown = us_demangle(arena, name);
    const struct us_symtab *symtab =
        shown == name && us_may_be_ada(name) ? symtab_of(object) : NULL;
    return symtab && symtab->has_ada ? us_demangle_ada(arena, name) : shown;
}

/* glibc's own calls go to a function's "__GI_" alias. */
static const char *written_symbol(const struct us_symtab *symtab, struct us_arena *arena,
                                  const char *symbol)
{
    if (symtab && symtab->has_go)
        return symbol;
    symbol += strncmp(symbol, "__GI_", 5) == 0 && symbol[5] ? 5 : 0;
    size_t length = us_written_length(symbol);
    return symbol[length] ? us_arena_string(arena, symbol, length) : symbol;
}

static const char *written_name(const struct us_identity *identity, const char *symbol,
                                struct us_identity_options options, struct us_arena *arena)
{
    struct us_object *object = object_of(identity->location);
    if (symbol == identity->line->mangled && symbol == identity->symbol)
        return identity->line->function;
    symbol = written_symbol(symtab_of(object), arena, symbol);
    return symbol && options.demangle ? us_demangle_in(object, arena, symbol) : symbol;
}

static bool is_listed(const char *const *names, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(names[i], name) == 0)
            return true;
    return false;
}

static const char *join_lines(struct us_arena *arena, const char *const *names, size_t count)
{
    size_t size = 1;
    for (size_t i = 0; i < count; i++)
        size += 1 + strlen(names[i]);
    char *text = us_arena_alloc(arena, size), *end = text;
    for (size_t i = 0; text && i < count; i++)
        end = stpcpy(stpcpy(end, "\n"), names[i]);
    return text;
}

static bool add_other_names(struct us_identity *identity, const struct us_spellings *spellings,
                            struct us_identity_options options, struct us_arena *arena)
{
    const char *names[US_COUNT_OF(spellings->names) + 2] = {identity->name};
    size_t count = 1, twins = 0;
    for (size_t i = 1; i < spellings->count; i++) {
        const char *name = written_name(identity, spellings->names[i], options, arena);
        if (!name)
            return false;
        if (is_listed(names, count, name))
            continue;
        names[count++] = name;
        twins += i <= spellings->twins;
    }
    if (identity->line->function && !is_listed(names, count, identity->line->function))
        names[count++] = identity->line->function;
    if (count > 1 && !(identity->aliases = join_lines(arena, names + 1, count - 1)))
        return false;
    if (twins > TWINS_NAMED)
        identity->twins = us_arena_format(arena, "or %s, or %zu more", names[1], twins - 1);
    else if (twins)
        identity->twins = us_arena_format(arena, "or %s%s%s", names[1], twins > 1 ? ", or " : "",
                                          twins > 1 ? names[2] : "");
    return !twins || identity->twins;
}

static bool identify_unnamed(struct us_identity *identity, struct us_arena *arena)
{
    const struct us_location *location = identity->location;
    const char *path = location->binary ? location->binary->name : "[unknown]";
    const char *base = path[0] == '[' ? path : us_base_name(path);
    identity->name = us_arena_format(arena, path[0] == '[' ? "%s" : "[%s]", base);
    if (!location->has_start || !is_physical(identity))
        return identity->name;
    identity->exact_name =
        us_arena_format(arena, "%s+0x%" PRIx64, base, us_location_start(location));
    return identity->name && identity->exact_name;
}

static const char *copy_of(struct us_arena *arena, struct us_bytes text)
{
    return us_arena_string(arena, (const char *)text.data, text.size);
}

static bool identify_generated(struct us_identity *identity, struct us_arena *arena)
{
    const char *whole = identity->line->function;
    struct us_generated_name parts = us_split_generated_name(whole);
    identity->symbol = identity->line->mangled;
    identity->name = whole;
    /* A JIT that is built on a C compiler clones functions as that does. */
    if (parts.function.size == strlen(whole) && !strchr(whole, '@'))
        parts.function.size = us_written_length(whole);
    if (parts.function.size == strlen(whole))
        return true;
    const char *function = (const char *)parts.function.data;
    identity->with_parameters = function[parts.function.size] == '(' ? function : NULL;
    identity->file_line = parts.line;
    return (identity->name = copy_of(arena, parts.function)) &&
           (identity->aliases = join_lines(arena, &whole, 1)) &&
           (!parts.file.size || (identity->file = copy_of(arena, parts.file)));
}

/* OCaml numbers the functions of a module as it meets them. */
static bool drop_ocaml_stamp(struct us_identity *identity, struct us_arena *arena)
{
    const char *name = identity->name, *stamp = strrchr(name, '_');
    if (strncmp(identity->symbol, "caml", 4) != 0 || strcmp(name, identity->symbol) == 0 ||
        !stamp || !stamp[1] || stamp[1 + strspn(stamp + 1, "0123456789")])
        return true;
    identity->exact_name = name;
    return (identity->name = us_arena_string(arena, name, (size_t)(stamp - name)));
}

bool us_identify(struct us_identity *identity, const struct us_location *location,
                 const struct us_line *line, struct us_identity_options options,
                 struct us_arena *arena)
{
    *identity = (struct us_identity){.location = location, .line = line};
    if (location->interpreted && *location->interpreted->file) {
        identity->file = location->interpreted->file;
        identity->file_line = location->interpreted->first_line;
    }
    if (line->function && (!line->mangled || !object_of(location)))
        return (identity->name = line->function);
    if (line->function && is_generated(identity))
        return identify_generated(identity, arena);

    const struct us_symtab *symtab = symtab_of(object_of(location));
    struct us_spellings spellings;
    spellings.count = 0;
    uint64_t start = us_location_start(location);
    if (symtab && is_physical(identity) && location->has_start) {
        us_spell_function(symtab, start, &spellings);
    } else if (symtab && line->mangled && strncmp(line->mangled, "__GI_", 5) == 0 &&
               us_symtab_address(symtab, line->mangled, &start)) {
        us_spell_function(symtab, start & ~symtab->isa_bit, &spellings);
        spellings.twins = 0;
    }
    /* A stub has no symbol, or one of the linker's. */
    const char *suffix = line->mangled ? strrchr(line->mangled, '@') : NULL;
    if (suffix && strcmp(suffix, "@plt") == 0)
        spellings.count = 0;
    const char *symbol = spellings.count ? spellings.names[0] : line->mangled;
    if (!symbol)
        return identify_unnamed(identity, arena);
    return (identity->symbol = written_symbol(symtab, arena, symbol)) &&
           (identity->name = written_name(identity, symbol, options, arena)) &&
           add_other_names(identity, &spellings, options, arena) &&
           drop_ocaml_stamp(identity, arena);
}

/* Other mangled names are unique in a program, whatever a linker has made of their binding. */
static bool may_be_private(const char *symbol)
{
    if (strncmp(symbol, "_Z", 2) != 0)
        return strncmp(symbol, "_R", 2) != 0;
    for (const char *at = strchr(symbol, 'L'); at; at = strchr(at + 1, 'L'))
        if (at[1] > '0' && at[1] <= '9')
            return true;
    return strstr(symbol, "_GLOBAL__N_") || strstr(symbol, "$_");
}

static bool set_file(struct us_identity *identity, struct us_arena *arena, const char *file)
{
    char path[PATH_MAX];
    file = us_path_normalize(path, file) ? path : file;
    return (identity->file = us_arena_string(arena, file, strlen(file)));
}

/* Link-time optimisation numbers the private functions that share a name. */
static uint64_t private_number(const char *symbol)
{
    static const char *const marks[] = {".lto_priv.", ".llvm.", ".__uniq."};
    for (size_t i = 0; i < US_COUNT_OF(marks); i++) {
        const char *mark = strstr(symbol, marks[i]);
        if (mark)
            return us_hash_bytes(mark,
                                 strlen(marks[i]) + strspn(mark + strlen(marks[i]), "0123456789")) |
                   1;
    }
    return 0;
}

static bool find_origin_by_symbol(struct us_identity *identity, struct us_arena *arena)
{
    const struct us_location *location = identity->location;
    const char *symbol = identity->line->mangled;
    const struct us_symtab *symtab = symtab_of(object_of(location));
    if (!symbol || !is_physical(identity) || !location->has_start)
        return true;
    identity->is_clone = symbol[us_written_length(symbol)] == '.';
    uint32_t unit = 0;
    const char *file = symtab ? us_symtab_file(symtab, us_location_start(location), &unit) : NULL;
    identity->unit = file ? unit : private_number(symbol);
    /* kallsyms tells no files. What a record announced may be a later copy of the same code. */
    if (!symtab && !identity->is_clone && !location->code.version)
        identity->unit = us_location_start(location);
    return !file || set_file(identity, arena, file);
}

bool us_identity_deepen(struct us_identity *identity, struct us_identity_options options,
                        struct us_arena *arena)
{
    const struct us_location *location = identity->location;
    if (!identity->symbol || is_generated(identity))
        return true;
    if (options.demangle) {
        const char *full = us_demangle_with_parameters(arena, identity->symbol);
        if (!full)
            return false;
        identity->with_parameters = full != identity->symbol && strchr(full, '(') ? full : NULL;
    }
    if (!may_be_private(identity->symbol) || identity->twins)
        return true;
    struct us_origin origin;
    struct us_origin_query query = {(size_t)(us_location_physical(location) - identity->line),
                                    .spares_external_file = true};
    if (!options.debug_info || !identity->line->definition ||
        !us_object_origin(object_of(location), location->code, query, &origin))
        return find_origin_by_symbol(identity, arena);
    if (origin.is_external || !origin.file)
        return true;
    identity->file_line = origin.line;
    return set_file(identity, arena, origin.file);
}
