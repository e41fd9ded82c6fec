#include "push/headers.h"

#include "record/system.h"

#include <ctype.h>
#include <string.h>

struct reading {
    bool (*add)(void *context, const char *line);
    void *context;
    struct us_error *error;
};

static char *trim(char *text)
{
    for (size_t length = strlen(text); length && isspace((unsigned char)text[length - 1]);)
        text[--length] = '\0';
    return text + strspn(text, " \t");
}

static bool is_header(const char *line)
{
    size_t name = 0;
    while (isalnum((unsigned char)line[name]) ||
           (line[name] && strchr("!#$%&'*+-.^_`|~", line[name])))
        name++;
    for (const char *at = line; *at; at++)
        if (iscntrl((unsigned char)*at) && *at != '\t')
            return false;
    return name && line[name] == ':' && line[name + 1];
}

static bool read_file(const struct reading *reading, const char *path)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    size_t size;
    char *text = us_system_file(&size, "%s", path);
    if (!text)
        return us_fail_errno(reading->error, "cannot read %s", path);
    bool ok = strlen(text) == size ||
              us_fail(reading->error, US_ERROR_FORMAT, "%s is not UTF-8 text", path);
    char *rest = text + (strncmp(text, byte_order_mark, 3) ? 0 : 3), *line;
    const char *line_end = strchr(rest, '\n') ? "\n" : "\r";
    for (unsigned number = 1; ok && (line = strsep(&rest, line_end)); number++) {
        line = trim(line);
        if (!*line || *line == '#')
            continue;
        ok = is_header(line)
                 ? reading->add(reading->context, line) || us_fail_memory(reading->error)
                 : us_fail(reading->error, US_ERROR_FORMAT,
                           "%s: line %u is not of the form `Name: value`", path, number);
    }
    free(text);
    return ok;
}

/* Makes "Name:value" of "Name = val%75e", in place. */
static bool rewrite_pair(char *pair)
{
    char *equals = strchr(pair, '=');
    if (!equals)
        return false;
    *equals = '\0';
    const char *from = trim(equals + 1);
    char *to = pair + strlen(trim(pair));
    for (*to++ = ':'; *from; to++) {
        bool escaped =
            *from == '%' && isxdigit((unsigned char)from[1]) && isxdigit((unsigned char)from[2]);
        *to = (char)(escaped ? strtol((char[]){from[1], from[2], '\0'}, NULL, 16) : *from);
        if (!*to)
            return false;
        from += escaped ? 3 : 1;
    }
    *to = '\0';
    return is_header(pair);
}

static bool read_list(const struct reading *reading, const char *list)
{
    char *copy = strdup(list);
    bool ok = copy || us_fail_memory(reading->error);
    for (char *rest = copy, *pair; ok && (pair = strsep(&rest, ","));) {
        pair = trim(pair);
        if (!*pair)
            continue;
        ok =
            rewrite_pair(pair)
                ? reading->add(reading->context, pair) || us_fail_memory(reading->error)
                : us_fail(
                      reading->error, US_ERROR_USAGE,
                      "the headers in the environment are not of the form `name=value,name=value`");
    }
    free(copy);
    return ok;
}

bool us_read_headers(const struct us_push_options *options,
                     bool (*add)(void *context, const char *line), void *context,
                     struct us_error *error)
{
    struct reading reading = {add, context, error};
    return (!options->header_file || read_file(&reading, options->header_file)) &&
           (!options->header_list || read_list(&reading, options->header_list));
}
