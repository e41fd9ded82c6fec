#include "record/events.h"

#include "record/generic_events.h"
#include "record/pmu.h"
#include "record/vendor_events.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <linux/hw_breakpoint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define MODIFIERS "ukhIGHpPSDe"

struct parser {
    const struct us_event_folders *folders;
    struct us_event_specs *specs;
    const char *group_modifiers;
    struct us_error *error;
};

/* What may follow any name: /TERMS/ and :MODIFIERS. */
struct suffix {
    const char *terms, *modifiers; /* never null */
};

static bool are_modifiers(const char *letters)
{
    return !letters[strspn(letters, MODIFIERS)];
}

static bool apply_modifiers(const char *own, const char *of_group, struct us_event_spec *spec,
                            struct us_error *error)
{
    char letters[2 * sizeof spec->name];
    snprintf(letters, sizeof letters, "%s%s", own, of_group);
    unsigned precision = 0;
    for (const char *letter = letters; *letter; letter++)
        precision += *letter == 'p';
    if (!are_modifiers(letters) || precision > 3)
        return us_fail(
            error, US_ERROR_USAGE,
            "event %s: the modifiers are u, k, h, I, G, H, P, S, D, e, and p up to three "
            "times",
            spec->name);
    struct perf_event_attr *attr = &spec->attr;
    attr->precise_ip = precision & 3;
    attr->exclude_idle = strchr(letters, 'I') != NULL;
    attr->exclude_guest = !strchr(letters, 'G');
    attr->exclude_host = strchr(letters, 'G') && !strchr(letters, 'H');
    attr->pinned = strchr(letters, 'D') != NULL;
    attr->exclusive = strchr(letters, 'e') != NULL;
    spec->reads_group = strchr(letters, 'S') != NULL;
    spec->most_precise = strchr(letters, 'P') != NULL;
    spec->modes_chosen = strpbrk(letters, "ukh") != NULL;
    if (spec->modes_chosen) {
        attr->exclude_user = !strchr(letters, 'u');
        attr->exclude_kernel = !strchr(letters, 'k');
        attr->exclude_hv = !strchr(letters, 'h');
    }
    return true;
}

static bool add(const struct parser *parser, struct us_event_spec *spec, struct suffix suffix)
{
    if (parser->specs->count == US_MAX_EVENTS)
        return us_fail(parser->error, US_ERROR_LIMIT, "cannot record more than %d events",
                       US_MAX_EVENTS);
    char terms[sizeof spec->name];
    snprintf(terms, sizeof terms, "%s", suffix.terms);
    return us_apply_common_terms(terms, spec, parser->error) &&
           apply_modifiers(suffix.modifiers, parser->group_modifiers, spec, parser->error) &&
           (us_vec_push(parser->specs, *spec) || us_fail_memory(parser->error));
}

/* `relative` is "SYSTEM/NAME/id", and `rest` what the user wrote after the name. */
static bool add_tracepoint(const struct parser *parser, const char *id_path, const char *relative,
                           const char *rest, struct suffix suffix)
{
    struct us_event_spec spec = {.attr.type = PERF_TYPE_TRACEPOINT};
    char text[32];
    uint64_t id;
    if (!us_system_text(text, sizeof text, "%s", id_path))
        return us_fail_errno(parser->error, "cannot read %s", id_path);
    if (!us_parse_number(text, &id))
        return us_fail(parser->error, US_ERROR_FORMAT, "%s holds no number", id_path);
    spec.attr.config = id;
    int length = (int)(strlen(relative) - strlen("/id"));
    snprintf(spec.tracepoint, sizeof spec.tracepoint, "%.*s", length, relative);
    snprintf(spec.name, sizeof spec.name, "%.*s%s", length, relative, rest);
    spec.name[strcspn(spec.name, "/")] = ':';
    return add(parser, &spec, suffix);
}

static bool add_tracepoints(const struct parser *parser, char *name, const char *rest,
                            struct suffix suffix)
{
    const char *system = strsep(&name, ":"), *tracing = parser->folders->tracing;
    if (!tracing)
        return us_fail(parser->error, US_ERROR_SYSTEM,
                       "%s:%s would be a tracepoint, but tracefs is not mounted; run "
                       "`sudo mount -t tracefs none /sys/kernel/tracing`",
                       system, name);
    char pattern[PATH_MAX];
    size_t prefix = (size_t)snprintf(pattern, sizeof pattern, "%s/events/", tracing);
    if (access(pattern, R_OK | X_OK) && errno == EACCES)
        return us_fail(parser->error, US_ERROR_SYSTEM,
                       "tracepoint %s:%s: this user may not read %s; run unspool with sudo", system,
                       name, pattern);
    snprintf(pattern, sizeof pattern, "%s/events/%s/%s/id", tracing, system, name);
    glob_t found;
    bool ok = !glob(pattern, 0, NULL, &found) ||
              us_fail(parser->error, US_ERROR_USAGE,
                      "no tracepoint %s:%s; %s/available_events lists them", system, name, tracing);
    for (size_t i = 0; ok && i < found.gl_pathc; i++)
        ok = add_tracepoint(parser, found.gl_pathv[i], found.gl_pathv[i] + prefix, rest, suffix);
    globfree(&found);
    return ok;
}

static bool is_tracing_system(const struct parser *parser, const char *name)
{
    char path[PATH_MAX];
    return parser->folders->tracing &&
           snprintf(path, sizeof path, "%s/events/%.*s", parser->folders->tracing,
                    (int)strcspn(name, ":"), name) > 0 &&
           !access(path, F_OK);
}

/* Cuts "/TERMS/MODIFIERS" or ":MODIFIERS" off the end of `text`. Null terms if a / is missing. */
static struct suffix cut_suffix(char *text)
{
    char *slash = strchr(text, '/');
    if (slash) {
        char *rest = slash + 1;
        const char *terms = strsep(&rest, "/");
        *slash = '\0';
        return rest ? (struct suffix){terms, rest + (*rest == ':')} : (struct suffix){NULL, ""};
    }
    /* A name may have colons of its own. What follows a generic one can only be modifiers. */
    char *colon = strrchr(text, ':');
    if (!colon)
        return (struct suffix){"", ""};
    *colon = '\0';
    if (are_modifiers(colon + 1) || us_find_generic_event(text, &(struct perf_event_attr){0}))
        return (struct suffix){"", colon + 1};
    *colon = ':';
    return (struct suffix){"", ""};
}

/* `text` is ADDRESS[/LENGTH][:ACCESS], and then the usual suffix. */
static bool add_breakpoint(const struct parser *parser, char *text, struct us_event_spec *spec)
{
    struct perf_event_attr *attr = &spec->attr;
    char *rest;
    attr->type = PERF_TYPE_BREAKPOINT;
    attr->bp_addr = strtoull(text, &rest, 0);
    bool ok = *text >= '0' && *text <= '9';
    if (*rest == '/' && rest[1] >= '0' && rest[1] <= '9') {
        attr->bp_len = strtoull(rest + 1, &rest, 0);
        ok &= attr->bp_len != 0;
    }
    for (bool has_access = *rest == ':' && rest[1] && strchr("rwx", rest[1]);
         has_access && *++rest && strchr("rwx", *rest);)
        attr->bp_type |= *rest == 'r'   ? HW_BREAKPOINT_R
                         : *rest == 'w' ? HW_BREAKPOINT_W
                                        : HW_BREAKPOINT_X;
    struct suffix suffix = cut_suffix(rest);
    if (!ok || *rest || !suffix.terms || attr->bp_type > HW_BREAKPOINT_X)
        return us_fail(parser->error, US_ERROR_USAGE,
                       "event %s: a breakpoint is mem:ADDRESS[/LENGTH][:ACCESS], and the access is "
                       "r, w, rw or x",
                       spec->name);
    if (!attr->bp_type)
        attr->bp_type = HW_BREAKPOINT_RW;
    if (!attr->bp_len)
        attr->bp_len = attr->bp_type == HW_BREAKPOINT_X ? sizeof(long) : HW_BREAKPOINT_LEN_4;
    return add(parser, spec, suffix);
}

/* `name` is no generic event, and no PMU. */
static bool add_other(const struct parser *parser, char *name, struct us_event_spec *spec,
                      struct suffix suffix)
{
    bool may_be_tracepoint = strchr(name, ':') && !strstr(name, "::");
    struct us_vendor_event event;
    const char *fault;
    enum us_vendor_answer answer = !*name || (may_be_tracepoint && is_tracing_system(parser, name))
                                       ? US_VENDOR_UNKNOWN
                                       : us_find_vendor_event(name, &event, &fault);
    /* libpfm4 knows tracepoints too, but would not tell us how to describe them. */
    if (answer == US_VENDOR_FOUND && event.type != PERF_TYPE_TRACEPOINT) {
        spec->attr.type = event.type;
        spec->attr.config = event.config;
        spec->attr.config1 = event.config1;
        spec->attr.config2 = event.config2;
        return add(parser, spec, suffix);
    }
    if (answer == US_VENDOR_MISUSED)
        return us_fail(parser->error, US_ERROR_USAGE, "event %s: %s", spec->name, fault);
    if (may_be_tracepoint)
        return add_tracepoints(parser, name, spec->name + strlen(name), suffix);
    if (*suffix.terms)
        return us_fail(parser->error, US_ERROR_USAGE,
                       "event %s: there is no such event, and %s lists no PMU named %s", spec->name,
                       parser->folders->pmus, name);
    return us_fail(parser->error, US_ERROR_USAGE,
                   "unknown event '%s'; try cycles, instructions, cpu-clock, page-faults, a raw "
                   "code rNNN, PMU/TERMS/, a tracepoint SYSTEM:NAME or a vendor's name%s",
                   name, answer == US_VENDOR_NO_LIBRARY ? ", which needs libpfm4" : "");
}

static bool parse_event(const struct parser *parser, const char *start, size_t length)
{
    struct us_event_spec spec = {0};
    char text[sizeof spec.name];
    if (length >= sizeof text)
        return us_fail(parser->error, US_ERROR_USAGE, "the event name %.32s... is too long", start);
    memcpy(spec.name, start, length);
    memcpy(text, spec.name, sizeof text);
    if (!strncmp(text, "mem:", strlen("mem:")))
        return add_breakpoint(parser, text + strlen("mem:"), &spec);
    bool has_terms = strchr(text, '/') != NULL;
    struct suffix suffix = cut_suffix(text);
    if (!suffix.terms)
        return us_fail(parser->error, US_ERROR_USAGE, "event %s lacks its closing /", spec.name);
    if (us_find_generic_event(text, &spec.attr))
        return add(parser, &spec, suffix);
    if (!has_terms || !us_is_pmu(parser->folders->pmus, text))
        return add_other(parser, text, &spec, suffix);
    return us_pmu_event(parser->folders->pmus, text, (char *)suffix.terms, &spec, parser->error) &&
           add(parser, &spec, (struct suffix){"", suffix.modifiers});
}

/* Commas between the slashes of NAME/TERMS/ separate terms. A breakpoint's length has one slash. */
static size_t event_length(const char *list)
{
    bool is_breakpoint = !strncmp(list, "mem:", strlen("mem:"));
    size_t length = 0;
    for (bool in_terms = false; list[length] && (in_terms || !strchr(",{}", list[length]));
         length++)
        in_terms ^= list[length] == '/' && !(is_breakpoint && !in_terms &&
                                             list[length + 1] >= '0' && list[length + 1] <= '9');
    return length;
}

static void join_group(struct us_event_specs *specs, size_t first)
{
    struct us_event_spec *leader = &specs->items[first];
    leader->followers = (uint32_t)(specs->count - first - 1);
    for (uint32_t i = 1; i <= leader->followers; i++) {
        leader[i].leader_distance = i;
        leader[i].reads_group = leader->reads_group;
        leader[i].attr.pinned = leader[i].attr.exclusive = false;
    }
}

/* `*list` stands at the {, and is moved past the group's modifiers. */
static bool parse_group(struct parser parser, const char **list)
{
    const char *end = *list + 1 + strcspn(*list + 1, "{}");
    if (*end == '{')
        return us_fail(parser.error, US_ERROR_USAGE, "a group cannot hold another: %.64s", *list);
    if (!*end)
        return us_fail(parser.error, US_ERROR_USAGE, "the group %.64s lacks its closing }", *list);
    const char *letters = end + 1 + (end[1] == ':');
    char modifiers[32];
    snprintf(modifiers, sizeof modifiers, "%.*s", (int)strcspn(letters, ","), letters);
    parser.group_modifiers = modifiers;
    size_t first = parser.specs->count;
    const char *member = *list;
    do {
        size_t length = event_length(++member);
        if (!parse_event(&parser, member, length))
            return false;
        member += length;
    } while (*member == ',');
    if (member != end)
        return us_fail(parser.error, US_ERROR_USAGE, "the group %.64s has a } among terms", *list);
    join_group(parser.specs, first);
    *list = letters + strcspn(letters, ",");
    return true;
}

bool us_parse_events(const char *list, const struct us_event_folders *folders,
                     struct us_event_specs *specs, struct us_error *error)
{
    struct parser parser = {folders, specs, "", error};
    for (const char *rest = list;; rest++) {
        size_t first = specs->count, length = event_length(rest);
        bool is_group = rest[length] == '{';
        rest += is_group ? length : 0; /* perf lets a group have a name, and so do we */
        if (is_group ? !parse_group(parser, &rest) : !parse_event(&parser, rest, length))
            return false;
        rest += is_group ? 0 : length;
        for (size_t i = is_group ? specs->count - 1 : first; i < specs->count; i++)
            specs->items[i].end_in_list = (size_t)(rest - list);
        if (*rest != ',')
            return !*rest || us_fail(error, US_ERROR_USAGE, "a } closes no group in %.64s", list);
    }
}
