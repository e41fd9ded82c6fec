#include "record/events.h"

#include "record/pmu.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const struct generic_event {
    const char *name, *alias;
    uint32_t type, config;
} generic_events[] = {
    {"cycles", "cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"instructions", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
    {"cache-references", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES},
    {"cache-misses", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
    {"branches", "branch-instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"branch-misses", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
    {"bus-cycles", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES},
    {"stalled-cycles-frontend", "idle-cycles-frontend", PERF_TYPE_HARDWARE,
     PERF_COUNT_HW_STALLED_CYCLES_FRONTEND},
    {"stalled-cycles-backend", "idle-cycles-backend", PERF_TYPE_HARDWARE,
     PERF_COUNT_HW_STALLED_CYCLES_BACKEND},
    {"ref-cycles", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES},
    {"cpu-clock", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
    {"task-clock", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
    {"page-faults", "faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
    {"minor-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN},
    {"major-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
    {"context-switches", "cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"cpu-migrations", "migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS},
    {"alignment-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS},
    {"emulation-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS},
};

static bool generic_event(const char *name, struct perf_event_attr *attr)
{
    for (size_t i = 0; i < US_COUNT_OF(generic_events); i++) {
        const struct generic_event *event = &generic_events[i];
        if (!strcmp(name, event->name) || (event->alias && !strcmp(name, event->alias))) {
            attr->type = event->type;
            attr->config = event->config;
            return true;
        }
    }
    return false;
}

static bool cache_event(const char *name, struct perf_event_attr *attr)
{
    /* In the kernel's order. Each operation has a name for its accesses and one for its misses. */
    static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB",
                                         "iTLB",      "branch",    "node"};
    static const char *const outcomes[] = {"loads",        "load-misses", "stores",
                                           "store-misses", "prefetches",  "prefetch-misses"};
    for (size_t cache = 0; cache < US_COUNT_OF(caches); cache++) {
        for (size_t outcome = 0; outcome < US_COUNT_OF(outcomes); outcome++) {
            char spelled[32];
            snprintf(spelled, sizeof spelled, "%s-%s", caches[cache], outcomes[outcome]);
            if (!strcasecmp(name, spelled)) {
                attr->type = PERF_TYPE_HW_CACHE;
                attr->config = cache | outcome / 2 << 8 | outcome % 2 << 16;
                return true;
            }
        }
    }
    return false;
}

static bool raw_event(const char *name, struct perf_event_attr *attr)
{
    if (*name++ != 'r')
        return false;
    name += strncmp(name, "0x", 2) ? 0 : 2;
    size_t digits = strspn(name, "0123456789abcdefABCDEF");
    if (!digits || digits > 16 || name[digits])
        return false;
    attr->type = PERF_TYPE_RAW;
    attr->config = strtoull(name, NULL, 16);
    return true;
}

static bool apply_modifiers(const char *letters, struct us_event_spec *spec, struct us_error *error)
{
    if (!letters)
        return true;
    unsigned precision = 0;
    for (const char *letter = letters; *letter; letter++)
        precision += *letter == 'p';
    if (letters[strspn(letters, "ukhpP")] || precision > 3)
        return us_fail(error, US_ERROR_USAGE,
                       "event %s: the modifiers are u, k, h, P, and p up to three times",
                       spec->name);
    spec->attr.precise_ip = precision & 3;
    spec->most_precise = strchr(letters, 'P') != NULL;
    spec->modes_chosen = strpbrk(letters, "ukh") != NULL;
    if (spec->modes_chosen) {
        spec->attr.exclude_user = !strchr(letters, 'u');
        spec->attr.exclude_kernel = !strchr(letters, 'k');
        spec->attr.exclude_hv = !strchr(letters, 'h');
    }
    return true;
}

static bool add(struct us_event_specs *specs, struct us_event_spec *spec, const char *modifiers,
                struct us_error *error)
{
    if (specs->count == US_MAX_EVENTS)
        return us_fail(error, US_ERROR_LIMIT, "cannot record more than %d events", US_MAX_EVENTS);
    return apply_modifiers(modifiers, spec, error) &&
           (us_vec_push(specs, *spec) || us_fail_memory(error));
}

/* `relative` is "SYSTEM/NAME/id". */
static bool add_tracepoint(const char *id_path, const char *relative, const char *modifiers,
                           struct us_event_specs *specs, struct us_error *error)
{
    struct us_event_spec spec = {.attr.type = PERF_TYPE_TRACEPOINT};
    char text[32];
    uint64_t id;
    if (!us_system_text(text, sizeof text, "%s", id_path))
        return us_fail_errno(error, "cannot read %s", id_path);
    if (!us_parse_number(text, &id))
        return us_fail(error, US_ERROR_FORMAT, "%s holds no number", id_path);
    spec.attr.config = id;
    int length = (int)(strlen(relative) - strlen("/id"));
    snprintf(spec.tracepoint, sizeof spec.tracepoint, "%.*s", length, relative);
    snprintf(spec.name, sizeof spec.name, "%.*s%s%s", length, relative, modifiers ? ":" : "",
             modifiers ? modifiers : "");
    spec.name[strcspn(spec.name, "/")] = ':';
    return add(specs, &spec, modifiers, error);
}

static bool add_tracepoints(const char *tracing, const char *system, char *rest,
                            struct us_event_specs *specs, struct us_error *error)
{
    const char *name = strsep(&rest, ":");
    if (!tracing)
        return us_fail(error, US_ERROR_SYSTEM,
                       "%s:%s would be a tracepoint, but tracefs is not mounted; run "
                       "`sudo mount -t tracefs none /sys/kernel/tracing`",
                       system, name);
    char pattern[PATH_MAX];
    size_t prefix = (size_t)snprintf(pattern, sizeof pattern, "%s/events/", tracing);
    if (access(pattern, R_OK | X_OK) && errno == EACCES)
        return us_fail(error, US_ERROR_SYSTEM,
                       "tracepoint %s:%s: this user may not read %s; run unspool with sudo", system,
                       name, pattern);
    snprintf(pattern, sizeof pattern, "%s/events/%s/%s/id", tracing, system, name);
    glob_t found;
    bool ok = !glob(pattern, 0, NULL, &found) ||
              us_fail(error, US_ERROR_USAGE, "no tracepoint %s:%s; %s/available_events lists them",
                      system, name, tracing);
    for (size_t i = 0; ok && i < found.gl_pathc; i++)
        ok = add_tracepoint(found.gl_pathv[i], found.gl_pathv[i] + prefix, rest, specs, error);
    globfree(&found);
    return ok;
}

static bool parse_event(char *text, const struct us_event_folders *folders,
                        struct us_event_specs *specs, struct us_error *error)
{
    struct us_event_spec spec = {0};
    if ((size_t)snprintf(spec.name, sizeof spec.name, "%s", text) >= sizeof spec.name)
        return us_fail(error, US_ERROR_USAGE, "the event name %.32s... is too long", text);
    if (strchr(text, '/')) {
        const char *pmu = strsep(&text, "/");
        char *terms = strsep(&text, "/");
        if (!text)
            return us_fail(error, US_ERROR_USAGE, "event %s lacks its closing /", spec.name);
        return us_pmu_event(folders->pmus, pmu, terms, &spec, error) &&
               add(specs, &spec, text + (*text == ':'), error);
    }
    const char *name = strsep(&text, ":");
    if (generic_event(name, &spec.attr) || cache_event(name, &spec.attr) ||
        raw_event(name, &spec.attr))
        return add(specs, &spec, text, error);
    if (text && text[strspn(text, "ukhpP")])
        return add_tracepoints(folders->tracing, name, text, specs, error);
    return us_fail(error, US_ERROR_USAGE,
                   "unknown event '%s'; try cycles, instructions, cpu-clock, page-faults, a raw "
                   "code rNNN, PMU/TERMS/ or a tracepoint SYSTEM:NAME",
                   name);
}

/* Commas between the slashes of PMU/TERMS/ separate terms, not events. */
static size_t event_length(const char *list)
{
    size_t length = 0;
    for (bool in_terms = false; list[length] && (in_terms || list[length] != ','); length++)
        in_terms ^= list[length] == '/';
    return length;
}

bool us_parse_events(const char *list, const struct us_event_folders *folders,
                     struct us_event_specs *specs, struct us_error *error)
{
    if (strpbrk(list, "{}"))
        return us_fail(error, US_ERROR_USAGE,
                       "event groups are not supported; list the events without braces");
    for (;; list++) {
        size_t length = event_length(list);
        char *text = strndup(list, length);
        bool ok = text ? parse_event(text, folders, specs, error) : us_fail_memory(error);
        free(text);
        list += length;
        if (!ok || !*list)
            return ok;
    }
}
