#include "analysis/function_search.h"

#include "analysis/function_name.h"

enum fit { NO_FIT, PART_OF_ALIAS, PART, LAST_PART, WITHOUT_ARGUMENTS, WHOLE };
enum { SHOWN_CANDIDATES = 5 };

struct candidate {
    uint32_t function;
    uint32_t family; /* the number of its short name */
    uint64_t weight;
};

struct search {
    US_VEC(struct candidate) candidates; /* those that fit best so far */
    enum fit fit;
    struct us_strings families;
    const char *wanted, *bare_wanted;
    struct us_arena texts; /* for one function */
};

/* Removes each "<>", and the space that parts one from an operator. */
static char *without_brackets(char *name)
{
    char *out = name;
    for (const char *at = name; *at;) {
        const char *after_space = at + (*at == ' ');
        if (strncmp(after_space, "<>", 2) == 0)
            at = after_space + 2;
        else
            *out++ = *at++;
    }
    *out = '\0';
    return name;
}

static enum fit fit_of(const char *name, const char *bare, const char *wanted,
                       const char *bare_wanted)
{
    if (strcmp(name, wanted) == 0)
        return WHOLE;
    size_t length = strlen(bare), wanted_length = strlen(bare_wanted);
    if (length >= wanted_length && strcmp(bare + length - wanted_length, bare_wanted) == 0) {
        if (length == wanted_length)
            return WITHOUT_ARGUMENTS;
        if (strchr(":. ", bare[length - wanted_length - 1]))
            return LAST_PART;
    }
    /* Template arguments name many things that the function is not. */
    return strstr(bare, bare_wanted) || (strchr(bare_wanted, '<') && strstr(name, wanted)) ? PART
                                                                                           : NO_FIT;
}

/* Without template arguments; null when memory runs out. */
static const char *bare_name(struct search *search, const char *name, size_t length)
{
    char *whole = us_arena_string(&search->texts, name, length);
    char *bare = whole ? us_arena_alloc(&search->texts, length + 1) : NULL;
    return bare ? without_brackets(us_short_name(bare, whole)) : NULL;
}

/* How well one of a function's names fits, and the family under which it then counts. */
struct match {
    enum fit fit;
    const char *family;
};

static bool try_name(struct search *search, const char *name, size_t length, bool is_alias,
                     struct match *best)
{
    const char *bare = bare_name(search, name, length);
    name = bare ? us_arena_string(&search->texts, name, length) : NULL;
    if (!name)
        return false;
    enum fit fit = fit_of(name, bare, search->wanted, search->bare_wanted);
    fit = is_alias && fit == PART ? PART_OF_ALIAS : fit;
    if (fit > best->fit)
        *best = (struct match){fit, bare};
    return true;
}

static bool match_function(struct search *search, const char *text, const struct us_label *label,
                           struct match *best)
{
    *best = (struct match){strcmp(text, search->wanted) == 0 ? WHOLE : NO_FIT, text};
    const char *twins = strstr(text, " (or ");
    size_t length = twins ? (size_t)(twins - text) : strlen(text);
    if (!try_name(search, text, length, false, best))
        return false;
    if (!label)
        return true;
    /* Overloads and namesakes answer to their common name, but only a template's are one answer. */
    struct match plain = {0};
    if (strlen(label->name) != length &&
        !try_name(search, label->name, strlen(label->name), false, &plain))
        return false;
    plain.fit = plain.fit == WHOLE ? WITHOUT_ARGUMENTS : plain.fit;
    if (plain.fit && plain.fit >= best->fit)
        *best = (struct match){plain.fit, strchr(label->name, '<') ? plain.family : text};
    for (const char *alias = label->aliases; *alias; alias += length) {
        length = strcspn(++alias, "\n");
        if (!try_name(search, alias, length, true, best))
            return false;
    }
    return true;
}

static bool consider(struct search *search, const struct us_calltree *tree, uint32_t function,
                     uint64_t weight)
{
    const struct us_call_function *called = &tree->functions.items[function];
    struct match match;
    /* The name of a wait repeats that of its call, which is what a user means by it. */
    if (called->wait && !strchr(search->wanted, '['))
        return true;
    if (!match_function(search, us_calltree_text(tree, called->name), called->label, &match))
        return false;
    if (match.fit == NO_FIT || match.fit < search->fit)
        return true;
    if (match.fit > search->fit)
        search->candidates.count = 0;
    search->fit = match.fit;
    struct candidate candidate = {
        function, us_strings_number(&search->families, match.family, strlen(match.family)), weight};
    return candidate.family != US_NONE && us_vec_push(&search->candidates, candidate);
}

static bool collect(struct search *search, const struct us_calltree *tree,
                    const struct us_costs *costs)
{
    bool collected = true;
    for (uint32_t function = 0; collected && function < tree->functions.count; function++) {
        if (costs[function].total.samples)
            collected = consider(search, tree, function, costs[function].total.weight);
        us_arena_free(&search->texts);
    }
    return collected;
}

static int compare_candidates(const void *left_pointer, const void *right_pointer)
{
    const struct candidate *left = left_pointer, *right = right_pointer;
    if (left->weight != right->weight)
        return left->weight > right->weight ? -1 : 1;
    return (left->function > right->function) - (left->function < right->function);
}

static bool is_one_family(const struct search *search, const char *wanted, struct us_error *error)
{
    uint32_t shown[SHOWN_CANDIDATES];
    size_t count = 0, used = 0;
    char names[sizeof error->message];
    for (size_t i = 0; i < search->candidates.count && count < SHOWN_CANDIDATES; i++) {
        uint32_t family = search->candidates.items[i].family;
        size_t seen = 0;
        while (seen < count && shown[seen] != family)
            seen++;
        if (seen < count)
            continue;
        shown[count++] = family;
        used += (size_t)snprintf(names + used, sizeof names - used, "%s%.150s", used ? ", " : "",
                                 search->families.all.items[family].text);
    }
    return count == 1 || us_fail(error, US_ERROR_FORMAT,
                                 "'%s' fits several functions; the heaviest are %s", wanted, names);
}

static bool *choose(struct search *search, size_t function_count, const char *wanted,
                    uint32_t *heaviest, struct us_error *error)
{
    if (!search->candidates.count) {
        us_fail(error, US_ERROR_FORMAT, "no sample passes through a function named '%s'", wanted);
        return NULL;
    }
    qsort(search->candidates.items, search->candidates.count, sizeof *search->candidates.items,
          compare_candidates);
    if (!is_one_family(search, wanted, error))
        return NULL;
    bool *chosen = calloc(function_count + 1, sizeof *chosen);
    if (!chosen)
        us_fail_memory(error);
    for (size_t i = 0; chosen && i < search->candidates.count; i++)
        chosen[search->candidates.items[i].function] = true;
    *heaviest = search->candidates.items[0].function;
    return chosen;
}

bool *us_find_function(const struct us_calltree *tree, const struct us_costs *function_costs,
                       const char *name, uint32_t *heaviest, struct us_error *error)
{
    char *bare = strdup(name);
    struct search search = {.wanted = name, .bare_wanted = bare ? without_brackets(bare) : NULL};
    bool *chosen = NULL;
    if (bare && collect(&search, tree, function_costs))
        chosen = choose(&search, tree->functions.count, name, heaviest, error);
    else
        us_fail_memory(error);
    free(bare);
    us_strings_free(&search.families);
    us_vec_free(&search.candidates);
    return chosen;
}
