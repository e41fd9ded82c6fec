#include "analysis/function_search.h"

#include "analysis/function_name.h"

enum fit { NO_FIT, PART, LAST_PART, WITHOUT_ARGUMENTS, WHOLE };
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
    US_VEC(char) short_name;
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

static bool collect(struct search *search, const struct us_calltree *tree,
                    const struct us_costs *costs, const char *wanted, const char *bare_wanted)
{
    for (uint32_t function = 0; function < tree->functions.count; function++) {
        const char *name = us_calltree_text(tree, tree->functions.items[function].name);
        if (!costs[function].total.samples)
            continue;
        if (!us_vec_reserve(&search->short_name, strlen(name) + 1))
            return false;
        char *bare = without_brackets(us_short_name(search->short_name.items, name));
        bare[us_stable_name_length(bare)] = '\0';
        enum fit fit = fit_of(name, bare, wanted, bare_wanted);
        if (fit == NO_FIT || fit < search->fit)
            continue;
        if (fit > search->fit)
            search->candidates.count = 0;
        search->fit = fit;
        struct candidate candidate = {function,
                                      us_strings_number(&search->families, bare, strlen(bare)),
                                      costs[function].total.weight};
        if (candidate.family == US_NONE || !us_vec_push(&search->candidates, candidate))
            return false;
    }
    return true;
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
    struct search search = {0};
    char *bare = strdup(name);
    bool *chosen = NULL;
    if (bare && collect(&search, tree, function_costs, name, without_brackets(bare)))
        chosen = choose(&search, tree->functions.count, name, heaviest, error);
    else
        us_fail_memory(error);
    free(bare);
    us_vec_free(&search.short_name);
    us_strings_free(&search.families);
    us_vec_free(&search.candidates);
    return chosen;
}
