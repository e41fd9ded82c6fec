#include "record/pmu.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>

enum { PMU_TYPE_SHIFT = 32 };

struct pmu {
    const char *folder, *name;
};

static __u64 *config_field(struct perf_event_attr *attr, const char *name)
{
    if (!strcmp(name, "config"))
        return &attr->config;
    if (!strcmp(name, "config1"))
        return &attr->config1;
    return strcmp(name, "config2") ? NULL : &attr->config2;
}

/* A format reads "config:0-7,32-35": the value's bits go to those places, lowest first. */
static bool deposit(char *format, uint64_t value, struct perf_event_attr *attr)
{
    __u64 *field = config_field(attr, strsep(&format, ":"));
    uint64_t places;
    if (!field || !format || !us_parse_ranges(format, &places, 1))
        return false;
    *field &= ~places;
    for (; places; places &= places - 1, value >>= 1)
        *field |= value & 1 ? places & -places : 0;
    return value == 0;
}

static bool apply_terms(struct pmu pmu, char *terms, bool aliases, struct us_event_spec *spec,
                        struct us_error *error);

static bool apply_term(struct pmu pmu, char *text, bool aliases, struct us_event_spec *spec,
                       struct us_error *error)
{
    const char *term = strsep(&text, "=");
    if (text && !strcmp(term, "name")) {
        snprintf(spec->name, sizeof spec->name, "%s", text);
        return true;
    }
    uint64_t value = 1;
    if (text && !us_parse_number(text, &value))
        return us_fail(error, US_ERROR_USAGE, "event %s: %s needs a number", spec->name, term);
    if (!strcmp(term, "period") || !strcmp(term, "freq")) {
        if (!value || value > INT64_MAX)
            return us_fail(error, US_ERROR_USAGE, "event %s: %s is out of range", spec->name, term);
        spec->attr.freq = *term == 'f';
        spec->attr.sample_period = value;
        return true;
    }
    __u64 *field = config_field(&spec->attr, term);
    if (field) {
        *field = value;
        return true;
    }
    if (!pmu.name)
        return us_fail(error, US_ERROR_USAGE,
                       "event %s: its terms are period, freq, name and config, not %s", spec->name,
                       term);
    char found[512];
    if (us_system_text(found, sizeof found, "%s/%s/format/%s", pmu.folder, pmu.name, term))
        return deposit(found, value, &spec->attr) ||
               us_fail(error, US_ERROR_USAGE, "event %s: the value of %s does not fit", spec->name,
                       term);
    if (aliases && !text &&
        us_system_text(found, sizeof found, "%s/%s/events/%s", pmu.folder, pmu.name, term))
        return apply_terms(pmu, found, false, spec, error);
    return us_fail(error, US_ERROR_USAGE, "event %s: %s is in neither %s/%s/events nor format",
                   spec->name, term, pmu.folder, pmu.name);
}

static bool apply_terms(struct pmu pmu, char *terms, bool aliases, struct us_event_spec *spec,
                        struct us_error *error)
{
    for (char *term; (term = strsep(&terms, ","));)
        if (*term && !apply_term(pmu, term, aliases, spec, error))
            return false;
    return true;
}

static bool read_type(struct pmu pmu, uint32_t *type)
{
    char text[32];
    uint64_t value;
    if (!us_system_text(text, sizeof text, "%s/%s/type", pmu.folder, pmu.name) ||
        !us_parse_number(text, &value))
        return false;
    *type = (uint32_t)value;
    return true;
}

static bool read_cpus(struct pmu pmu, const char *file, struct us_cpu_set *cpus)
{
    char *text = us_system_file(NULL, "%s/%s/%s", pmu.folder, pmu.name, file);
    if (text)
        text[strcspn(text, "\n")] = '\0';
    bool found = text && us_parse_cpus(text, cpus);
    free(text);
    return found;
}

bool us_apply_common_terms(char *terms, struct us_event_spec *spec, struct us_error *error)
{
    return apply_terms((struct pmu){0}, terms, false, spec, error);
}

bool us_is_pmu(const char *folder, const char *name)
{
    uint32_t type;
    return read_type((struct pmu){folder, name}, &type);
}

bool us_pmu_event(const char *folder, const char *name, char *terms, struct us_event_spec *spec,
                  struct us_error *error)
{
    struct pmu pmu = {folder, name};
    if (!read_type(pmu, &spec->attr.type))
        return us_fail_errno(error, "cannot read %s/%s/type", folder, name);
    spec->cpus_limited =
        read_cpus(pmu, "cpus", &spec->cpus) || read_cpus(pmu, "cpumask", &spec->cpus);
    return apply_terms(pmu, terms, true, spec, error);
}

void us_find_core_pmus(const char *folder, struct us_core_pmus *pmus)
{
    pmus->count = 0;
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    struct dirent *entry;
    while (pmus->count < US_COUNT_OF(pmus->items) && (entry = readdir(listing))) {
        struct pmu pmu = {folder, entry->d_name};
        if (read_cpus(pmu, "cpus", &pmus->items[pmus->count].cpus) &&
            read_type(pmu, &pmus->items[pmus->count].type))
            pmus->count++;
    }
    closedir(listing);
    if (pmus->count == 1)
        pmus->count = 0;
}

bool us_aim_at_core(const struct us_core_pmus *pmus, unsigned cpu, struct perf_event_attr *attr)
{
    for (size_t i = 0; i < pmus->count; i++) {
        if (!us_cpu_set_has(&pmus->items[i].cpus, cpu))
            continue;
        if (attr->type == PERF_TYPE_RAW)
            attr->type = pmus->items[i].type;
        else if (attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE)
            attr->config |= (uint64_t)pmus->items[i].type << PMU_TYPE_SHIFT;
        else
            return false;
        return true;
    }
    return false;
}
