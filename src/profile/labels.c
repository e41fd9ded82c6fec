/* Functions of one name are split step by step, and only while one profile holds two that differ.
 * So when a profile is compared with another, a function that moved to another file or gained a
 * parameter is still itself. */
#include "profile/labels.h"

#include "base/map.h"
#include "base/vec.h"
#include "sys/file.h"

#include <inttypes.h>

enum step { BY_PARAMETERS, BY_FILE, BY_FOLDER, BY_PLACE, STEP_COUNT };

struct function {
    struct us_identity identity;
    size_t profile;
    struct us_label *label;

    bool shows_exact_name, shows_parameters;
    size_t shown_components; /* of its file's path */
    uint64_t shown_place;    /* its line, or its rank among those without one; or zero */

    /* What the current step goes by. */
    const char *text;
    uint64_t number;
};

struct labeller {
    const struct us_labelled *profiles;
    US_VEC(struct function) functions;
    struct us_arena scratch;
};

static const struct us_object *object_of(const struct function *function)
{
    const struct us_binary *binary = function->identity.location->binary;
    return binary ? binary->object : NULL;
}

static int compare_numbers(uint64_t left, uint64_t right)
{
    return (left > right) - (left < right);
}

static int compare_values(const struct function *left, const struct function *right)
{
    int order = strcmp(left->text ? left->text : "", right->text ? right->text : "");
    return order ? order : compare_numbers(left->number, right->number);
}

static int by_binary(const void *left_pointer, const void *right_pointer)
{
    const struct function *left = left_pointer, *right = right_pointer;
    int order = compare_numbers(left->profile, right->profile);
    order =
        order ? order : compare_numbers((uintptr_t)object_of(left), (uintptr_t)object_of(right));
    return order ? order : compare_values(left, right);
}

static int by_value(const void *left_pointer, const void *right_pointer)
{
    const struct function *left = left_pointer, *right = right_pointer;
    int order = compare_values(left, right);
    return order ? order : compare_numbers(left->profile, right->profile);
}

static size_t run_length(const struct function *functions, size_t count)
{
    size_t length = 1;
    while (length < count && compare_values(functions, &functions[length]) == 0)
        length++;
    return length;
}

static const char *path_end(const char *path, size_t components)
{
    const char *at = path + strlen(path);
    while (at > path && (at[-1] != '/' || --components))
        at--;
    return at;
}

/* Some units know only the end of a file's path. */
static bool is_same_path(const char *left, const char *right)
{
    size_t left_length = strlen(left), right_length = strlen(right);
    if (left_length > right_length)
        return is_same_path(right, left);
    const char *end = right + right_length - left_length;
    return strcmp(left, end) == 0 && (end == right || end[-1] == '/');
}

static void set_value(struct function *function, enum step step)
{
    const struct us_identity *identity = &function->identity;
    function->text = NULL;
    function->number = 0;
    if (step == BY_PARAMETERS)
        function->text = identity->with_parameters;
    else if (step == BY_PLACE)
        function->number = identity->file_line ? identity->file_line : identity->unit;
    else if (identity->file)
        function->text = step == BY_FILE ? path_end(identity->file, 1) : identity->file;
}

/* For two of one profile, in order. Only parameters and a file's name mean the same everywhere. */
static bool differ(const struct function *first, const struct function *second, enum step step)
{
    bool same_binary = object_of(first) == object_of(second);
    if (step == BY_PARAMETERS || (step == BY_FILE && first->text && second->text))
        return compare_values(first, second);
    if (step == BY_FILE)
        return same_binary && second->text && !second->identity.is_clone;
    if (step == BY_FOLDER)
        return same_binary && first->text && !is_same_path(first->text, second->text);
    return same_binary && first->number && first->number != second->number &&
           !first->identity.file_line == !second->identity.file_line;
}

static bool collide(struct function *functions, size_t count, enum step step)
{
    qsort(functions, count, sizeof *functions, by_binary);
    const struct function *with_text = NULL; /* the last one in this profile */
    for (size_t i = 1; i < count; i++) {
        const struct function *before = &functions[i - 1], *function = &functions[i];
        with_text = before->profile != function->profile ? NULL : before->text ? before : with_text;
        if (before->profile == function->profile && differ(before, function, step))
            return true;
        if (step == BY_FILE && with_text && function->text && differ(with_text, function, step))
            return true;
    }
    return false;
}

/* Lines move as a file is edited. `functions` are sorted by value. */
static bool places_agree(const struct function *functions, size_t count)
{
    size_t expected = 0;
    for (size_t at = 0, length; at < count; at += length) {
        length = run_length(functions + at, count - at);
        size_t profiles = 1;
        for (size_t i = 1; i < length; i++)
            profiles += functions[at + i].profile != functions[at + i - 1].profile;
        if (expected && profiles != expected)
            return false;
        expected = profiles;
    }
    return true;
}

static bool in_several_profiles(const struct function *functions, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (functions[i].profile != functions[0].profile)
            return true;
    return false;
}

static void split_by_place(struct function *functions, size_t count)
{
    qsort(functions, count, sizeof *functions, by_value);
    bool compared = in_several_profiles(functions, count);
    if (compared && (!places_agree(functions, count) ||
                     !in_several_profiles(functions, run_length(functions, count))))
        return;
    uint64_t rank = 0;
    for (size_t i = 0; i < count; i++) {
        struct function *function = &functions[i];
        rank += function->number && (!i || function->number != function[-1].number);
        function->shown_place = function->identity.file_line ? function->identity.file_line
                                : function->number           ? rank
                                                             : 0;
        if (function->identity.file && !function->shown_components)
            function->shown_components = 1;
    }
}

static void split(struct function *functions, size_t count, enum step step)
{
    for (; step < STEP_COUNT && count > 1; step++) {
        for (size_t i = 0; i < count; i++)
            set_value(&functions[i], step);
        if (collide(functions, count, step))
            break;
    }
    if (count < 2 || step == STEP_COUNT)
        return;
    if (step == BY_PLACE) {
        split_by_place(functions, count);
        return;
    }
    for (struct function *function = functions; function < functions + count; function++) {
        if (step == BY_PARAMETERS) {
            function->shows_parameters = function->text;
        } else if (function->text) {
            function->shown_components += step == BY_FILE || function->shown_components ? 1 : 2;
            function->text = path_end(function->identity.file, function->shown_components);
        }
    }
    qsort(functions, count, sizeof *functions, by_value);
    for (size_t at = 0, length; at < count; at += length) {
        length = run_length(functions + at, count - at);
        split(functions + at, length, step == BY_FOLDER ? step : step + 1);
    }
}

/* GCC gives the inlined copies of a private C++ function no mangled name. */
static void lend_parameters(struct function *functions, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        functions[i].text = functions[i].identity.file;
        functions[i].number = functions[i].identity.file_line;
    }
    qsort(functions, count, sizeof *functions, by_value);
    for (size_t at = 0, length; at < count; at += length) {
        length = run_length(functions + at, count - at);
        const char *known = NULL;
        for (size_t i = at; functions[at].number && i < at + length && !known; i++)
            known = functions[i].identity.with_parameters;
        for (size_t i = at; i < at + length; i++)
            if (!functions[i].identity.with_parameters)
                functions[i].identity.with_parameters = known;
    }
}

static bool are_of_one_build(const struct function *functions, size_t count)
{
    struct us_build_id first = {0};
    for (size_t i = 0; i < count; i++) {
        if (!functions[i].identity.exact_name)
            continue;
        struct us_build_id id = us_object_build_id(functions[i].identity.location->binary->object);
        if (!id.size || (first.size && !us_build_id_equal(&first, &id)))
            return false;
        first = id;
    }
    return true;
}

static bool are_one_function(const struct function *functions, size_t count)
{
    const struct us_line *first = functions->identity.line;
    for (size_t i = 1; i < count; i++)
        if (!first->definition || functions[i].identity.line->definition != first->definition ||
            object_of(&functions[i]) != object_of(functions))
            return false;
    return true;
}

/* Two builds may fold different functions. */
static void share_twins(struct function *functions, size_t count)
{
    const char *twins = NULL;
    for (size_t i = 0; i < count; i++)
        if (functions[i].identity.twins &&
            (!twins || strcmp(functions[i].identity.twins, twins) < 0))
            twins = functions[i].identity.twins;
    for (size_t i = 0; i < count; i++)
        if (functions[i].identity.line == us_location_physical(functions[i].identity.location))
            functions[i].identity.twins = twins;
}

static bool tell_apart(struct labeller *labeller, struct function *functions, size_t count)
{
    bool compared = in_several_profiles(functions, count);
    bool exact = !compared || are_of_one_build(functions, count);
    for (size_t i = 0; i < count; i++)
        functions[i].shows_exact_name = exact && functions[i].identity.exact_name;
    if (functions->identity.exact_name || are_one_function(functions, count))
        return true;
    for (size_t i = 0; i < count; i++)
        if (!us_identity_deepen(&functions[i].identity,
                                labeller->profiles[functions[i].profile].options,
                                &labeller->scratch))
            return false;
    if (compared)
        share_twins(functions, count);
    lend_parameters(functions, count);
    split(functions, count, BY_PARAMETERS);
    return true;
}

static const char *place_text(struct us_arena *arena, const struct function *function)
{
    const struct us_identity *identity = &function->identity;
    const char *file =
        function->shown_components ? path_end(identity->file, function->shown_components) : "";
    if (!function->shown_place)
        return *file ? us_arena_format(arena, " (%s)", file) : "";
    return us_arena_format(arena, " (%s%s%" PRIu64 ")", file,
                           identity->file_line ? ":"
                           : *file             ? " #"
                                               : "#",
                           function->shown_place);
}

static bool write_label(struct labeller *labeller, const struct function *function)
{
    const struct us_identity *identity = &function->identity;
    struct us_arena *arena = labeller->profiles[function->profile].labels;
    const char *name = function->shows_exact_name ? identity->exact_name : identity->name;
    const char *place = place_text(&labeller->scratch, function), *twins = identity->twins;
    struct us_label *label = function->label;
    label->name =
        name == identity->line->function ? name : us_arena_string(arena, name, strlen(name));
    label->text = label->name;
    if (place && (*place || twins || function->shows_parameters))
        label->text = us_arena_format(
            arena, "%s%s%s%s%s", function->shows_parameters ? identity->with_parameters : name,
            place, twins ? " (" : "", twins ? twins : "", twins ? ")" : "");
    label->aliases = identity->aliases
                         ? us_arena_string(arena, identity->aliases, strlen(identity->aliases))
                         : "";
    return place && label->name && label->text && label->aliases;
}

static bool add_line(struct labeller *labeller, size_t profile, struct us_map *numbers,
                     const struct us_location *location, struct us_line *line)
{
    bool by_start = location->has_start && line == us_location_physical(location);
    const char *name = line->mangled ? line->mangled : line->function;
    uint32_t *number =
        us_map_at(numbers, us_hash_pair((uintptr_t)name, (uintptr_t)location->binary),
                  by_start ? us_location_start(location) : ~(uint64_t)line->definition);
    if (!number)
        return false;
    if (*number == US_NONE) {
        const struct us_labelled *labelled = &labeller->profiles[profile];
        struct function function = {
            .profile = profile, .label = us_arena_alloc(labelled->labels, sizeof(struct us_label))};
        if (!function.label ||
            !us_identify(&function.identity, location, line, labelled->options, &labeller->scratch))
            return false;
        function.text = function.identity.name;
        function.number = us_hash_bytes(function.text, strlen(function.text));
        if (!us_vec_push(&labeller->functions, function))
            return false;
        *number = (uint32_t)labeller->functions.count - 1;
    }
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a number is that of an item */
    line->label = labeller->functions.items[*number].label;
    return true;
}

static bool add_profile(struct labeller *labeller, size_t profile)
{
    const struct us_labelled *labelled = &labeller->profiles[profile];
    struct us_map numbers = {0};
    bool added = true;
    us_arena_free(labelled->labels);
    for (size_t i = 0; i < labelled->count; i++) {
        const struct us_location *location = &labelled->locations[i];
        for (uint32_t j = 0; j < location->line_count; j++) {
            location->lines[j].label = NULL;
            added = added && add_line(labeller, profile, &numbers, location, &location->lines[j]);
        }
    }
    us_map_free(&numbers);
    return added;
}

/* Long names have long starts in common, so their hashes go first. */
static int by_name(const void *left_pointer, const void *right_pointer)
{
    const struct function *left = left_pointer, *right = right_pointer;
    int order = compare_numbers(left->number, right->number);
    return order ? order : strcmp(left->text, right->text);
}

bool us_label_functions(const struct us_labelled *profiles, size_t count)
{
    struct labeller labeller = {.profiles = profiles};
    bool done = true;
    for (size_t i = 0; i < count && done; i++)
        done = add_profile(&labeller, i);
    struct function *functions = labeller.functions.items;
    size_t total = done ? labeller.functions.count : 0;
    if (total)
        qsort(functions, total, sizeof *functions, by_name);
    for (size_t at = 0, length; done && at < total; at += length) {
        length = run_length(functions + at, total - at);
        done = tell_apart(&labeller, functions + at, length);
    }
    for (size_t i = 0; done && i < total; i++)
        done = write_label(&labeller, &functions[i]);
    us_vec_free(&labeller.functions);
    us_arena_free(&labeller.scratch);
    return done;
}
