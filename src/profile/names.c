#include "profile/names.h"

#include "object/details.h"
#include "profile/identity.h"

struct us_names_options us_names_wanted(const struct us_pipeline *pipeline, bool lines)
{
    const struct us_pipeline_options *options = us_pipeline_options(pipeline);
    return (struct us_names_options){.inlines = !options->no_inline,
                                     .lines = lines,
                                     .demangle = !options->no_demangle,
                                     .functions = us_pipeline_functions(pipeline),
                                     .interpreter_frames = options->interpreter_frames};
}

void us_describe(const struct us_names_options *options, struct us_location *location,
                 struct us_description *description)
{
    struct us_source_line source[US_MAX_INLINE_DEPTH];
    struct us_symbol symbol = {0};
    size_t count = 0;
    if (location->binary && location->binary->has_names) {
        struct us_object *object = location->binary->object;
        struct us_function unnamed = {0};
        location->has_start = us_object_symbol(object, location->code, &symbol);
        if (!location->has_start) {
            location->has_start = options->bounds && us_object_unnamed_function(
                                                         object, location->code.address, &unnamed);
            symbol = (struct us_symbol){.start = unnamed.start};
        }
        if (location->has_start)
            location->symbol_offset = location->code.address - symbol.start;
        if (options->inlines || options->lines)
            count = us_object_source(object, location->code, options->lines, source);
    }
    if (!count)
        source[count++] = (struct us_source_line){0};
    if (symbol.name)
        source[count - 1].function = symbol.name;
    else if (!options->inlines)
        source[count - 1].function = NULL;
    size_t first = options->inlines && !location->stands_in ? 0 : count - 1;

    description->function_start = symbol.start;
    description->count = count - first;
    /* Padding too, since descriptions are compared as bytes. */
    struct us_line *line = memset(description->lines, 0, (count - first) * sizeof *line);
    for (size_t i = first; i < count; i++, line++) {
        line->mangled = source[i].function;
        line->file = source[i].file;
        line->line = location->stands_in ? 0 : source[i].line;
        line->definition = source[i].definition;
    }
}

/* All that is known of some skipped functions is the stub through which they were called. */
static bool show_stand_in(struct us_namer *namer, const struct us_names_options *options,
                          const struct us_location *location, struct us_line *line)
{
    const char *suffix = line->mangled ? strrchr(line->mangled, '@') : NULL;
    if (!location->binary)
        line->function = US_MISSING_CALLER_LABEL;
    if (!location->binary || !suffix || strcmp(suffix, "@plt") != 0)
        return true;
    const char *name =
        us_arena_string(&namer->arena, line->mangled, (size_t)(suffix - line->mangled));
    line->mangled = NULL;
    line->function = name && options->demangle
                         ? us_demangle_in(location->binary->object, &namer->arena, name)
                         : name;
    return line->function;
}

static bool show(struct us_namer *namer, const struct us_names_options *options,
                 const struct us_location *location, struct us_line *line)
{
    line->function = line->mangled;
    if (!line->mangled || !options->demangle)
        return true;
    uint32_t *number = us_map_at(&namer->shown_numbers, (uintptr_t)line->mangled, 0);
    if (!number)
        return false;
    if (*number == US_NONE) {
        const char *shown = us_demangle_in(location->binary->object, &namer->arena, line->mangled);
        if (!shown || !us_vec_push(&namer->shown, shown))
            return false;
        *number = (uint32_t)(namer->shown.count - 1);
    }
    line->function = namer->shown.items[*number];
    return true;
}

bool us_name(struct us_namer *namer, const struct us_names_options *options,
             const struct us_description *description, struct us_location *location)
{
    size_t count = (size_t)description->count;
    struct us_line *lines = us_arena_alloc(&namer->arena, count * sizeof *lines);
    if (!lines)
        return false;
    for (size_t i = 0; i < count; i++) {
        lines[i] = description->lines[i];
        if (!show(namer, options, location, &lines[i]) ||
            (location->stands_in && !show_stand_in(namer, options, location, &lines[i])))
            return false;
    }
    location->lines = lines;
    location->line_count = (uint32_t)count;
    return true;
}

void us_namer_free(struct us_namer *namer)
{
    us_arena_free(&namer->arena);
    us_map_free(&namer->shown_numbers);
    us_vec_free(&namer->shown);
}

const char *us_line_label(const struct us_location *location, const struct us_line *line,
                          char buffer[US_LABEL_SIZE])
{
    if (line->label || line->function)
        return line->label ? line->label->text : line->function;
    if (!location->binary)
        return "[unknown]";
    const char *name = location->binary->name;
    if (name[0] == '[')
        return name;
    const char *slash = strrchr(name, '/');
    name = slash ? slash + 1 : name;
    size_t length = strnlen(name, US_LABEL_SIZE - 3);
    buffer[0] = '[';
    memcpy(buffer + 1, name, length);
    memcpy(buffer + 1 + length, "]", 2);
    return buffer;
}
