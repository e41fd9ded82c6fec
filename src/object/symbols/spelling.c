#include "object/symbols/spelling.h"

static const char digits[] = "0123456789";

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Only known words count, since Go's and OCaml's names have dots and numbers too. */
static size_t without_clone_suffix(const char *name, size_t length)
{
    static const char *const words[] = {".cold",  ".localalias", ".constprop", ".isra",
                                        ".part",  ".lto_priv",   ".llvm",      ".__uniq",
                                        ".clone", ".specialized"};
    enum { WITHOUT_NUMBER = 2 }; /* the first few need none */
    size_t end = length;
    while (end && strchr(digits, name[end - 1]))
        end--;
    bool numbered = end < length && end && name[end - 1] == '.';
    end = numbered ? end - 1 : length;
    for (size_t i = 0; i < (numbered ? US_COUNT_OF(words) : WITHOUT_NUMBER); i++) {
        size_t size = strlen(words[i]);
        if (end > size && memcmp(name + end - size, words[i], size) == 0)
            return end - size;
    }
    return length;
}

size_t us_written_length(const char *symbol)
{
    const char *version = strchr(symbol, '@');
    size_t length = version && version != symbol && strcmp(version, "@plt") != 0
                        ? (size_t)(version - symbol)
                        : strlen(symbol);
    for (size_t shorter; (shorter = without_clone_suffix(symbol, length)) < length;)
        length = shorter;
    return length;
}

static bool is_mangled(const char *name)
{
    return starts_with(name, "_Z") || starts_with(name, "_R");
}

/* C reserves such names for its libraries' insides. */
static size_t underscores(const char *name)
{
    return is_mangled(name) ? 0 : strspn(name, "_");
}

/* The lower, the likelier it is what callers wrote: free before cfree, and open before open64. */
static uint64_t strangeness(const struct us_alias *alias)
{
    const uint64_t faults[] = {!alias->size,
                               !alias->is_function,
                               alias->obsolete,
                               underscores(alias->name) > 0,
                               alias->binding == STB_LOCAL,
                               underscores(alias->name) > 1,
                               alias->binding == STB_WEAK};
    uint64_t rank = 0;
    for (size_t i = 0; i < US_COUNT_OF(faults); i++)
        rank = rank << 1 | faults[i];
    return rank << 32 | (uint32_t)us_written_length(alias->name);
}

static int compare_aliases(const void *left_pointer, const void *right_pointer)
{
    const struct us_alias *left = left_pointer, *right = right_pointer;
    uint64_t first = strangeness(left), second = strangeness(right);
    return first != second ? (first > second) - (first < second) : strcmp(left->name, right->name);
}

/* A C library gives a function further names that are weak or reserved. A function that was folded
 * keeps its own binding, which is weak only for C++'s templates and inline functions. */
static bool is_twin(const struct us_alias *alias, const struct us_alias *best)
{
    return alias->size && alias->size == best->size && alias->is_function && !alias->obsolete &&
           alias->indirect == best->indirect && !underscores(alias->name) &&
           (is_mangled(alias->name) || (alias->binding != STB_WEAK && best->binding != STB_WEAK));
}

static size_t sorted_aliases(const struct us_symtab *symtab, uint64_t start,
                             struct us_alias aliases[US_MAX_ALIASES])
{
    size_t count = us_symtab_aliases(symtab, start, aliases);
    if (count > 1)
        qsort(aliases, count, sizeof *aliases, compare_aliases);
    return count;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* Callers write memcpy, whichever of its implementations runs; one that the programmer named is
 * left alone. */
static void add_indirect_names(const struct us_symtab *symtab, uint64_t start, const char *own_name,
                               struct us_spellings *spellings)
{
    uint64_t resolvers[US_MAX_ALIASES];
    size_t count = us_symtab_resolvers(symtab, start, resolvers);
    for (size_t i = 0; i < count; i++) {
        struct us_alias aliases[US_MAX_ALIASES];
        size_t first = 0, end = sorted_aliases(symtab, resolvers[i], aliases);
        while (first < end && !aliases[first].indirect)
            first++;
        if (first == end)
            continue;
        const char *name = aliases[first].name;
        size_t length = us_written_length(name);
        if (!own_name || underscores(own_name) ||
            (strncmp(own_name, name, length) == 0 && own_name[length] == '.'))
            spellings->names[spellings->count++] = name;
    }
    qsort(spellings->names, spellings->count, sizeof *spellings->names, compare_names);
}

void us_spell_function(const struct us_symtab *symtab, uint64_t start,
                       struct us_spellings *spellings)
{
    struct us_alias aliases[US_MAX_ALIASES];
    size_t count = sorted_aliases(symtab, start, aliases);
    spellings->count = 0;
    add_indirect_names(symtab, start, count ? aliases[0].name : NULL, spellings);
    bool shown[US_MAX_ALIASES] = {0};
    if (!spellings->count)
        for (size_t i = 0; i < count; i++)
            if ((shown[i] = !i || is_twin(&aliases[i], &aliases[0])))
                spellings->names[spellings->count++] = aliases[i].name;
    spellings->twins = spellings->count ? spellings->count - 1 : 0;
    for (size_t i = 0; i < count; i++)
        if (!shown[i])
            spellings->names[spellings->count++] = aliases[i].name;
}

static struct us_bytes between(const char *start, const char *end)
{
    return (struct us_bytes){(const uint8_t *)start, (size_t)(end - start)};
}

/* Where a ":" and digits end the text, at the colon; else `end`. */
static const char *before_number(const char *start, const char *end)
{
    const char *at = end;
    while (at > start && strchr(digits, at[-1]))
        at--;
    return at < end && at > start && at[-1] == ':' ? at - 1 : end;
}

/* After the kind of code comes a mark of the compiler's tier, then "NAME FILE:LINE:COLUMN". */
static struct us_generated_name split_javascript(const char *name)
{
    static const char anonymous[] = "(anonymous)";
    name += *name && strchr("*^~+-", *name);
    const char *end = name + strlen(name), *space = strchr(name, ' ');
    if (space && (starts_with(name, "get ") || starts_with(name, "set ")) && space[1] != '/' &&
        strchr(space + 1, ' '))
        space = strchr(space + 1, ' ');
    struct us_generated_name parts = {.function = between(name, space ? space : end)};
    if (!parts.function.size)
        parts.function = between(anonymous, anonymous + strlen(anonymous));
    if (space) {
        const char *colon = before_number(space, before_number(space, end));
        parts.file = between(space + 1, colon);
        parts.line = colon < end ? (uint32_t)strtoul(colon + 1, NULL, 10) : 0;
    }
    return parts;
}

struct us_generated_name us_split_generated_name(const char *name)
{
    static const char *const kinds[] = {
        "JS:", "LazyCompile:", "Function:", "Script:", "Eval:", "InterpretedFunction:"};
    for (size_t i = 0; i < US_COUNT_OF(kinds); i++)
        if (starts_with(name, kinds[i]) && name[strlen(kinds[i])] != ':')
            return split_javascript(name + strlen(kinds[i]));
    const char *end = name + strlen(name);
    const char *colon = starts_with(name, "py::") ? strchr(name + strlen("py::"), ':') : NULL;
    if (colon)
        return (struct us_generated_name){between(name + strlen("py::"), colon),
                                          between(colon + 1, end), 0};
    const char *open = strchr(name, '(');
    const char *space = open ? memchr(name, ' ', (size_t)(open - name)) : NULL;
    const char *method = space ? space + 1 : name;
    if (open && end[-1] == ')' && memchr(method, '.', (size_t)(open - method)) &&
        !memchr(method, ' ', (size_t)(open - method)))
        return (struct us_generated_name){.function = between(method, open)};
    return (struct us_generated_name){.function = between(name, end)};
}
