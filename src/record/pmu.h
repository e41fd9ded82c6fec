/* The performance monitoring units that sysfs lists. */
#ifndef US_RECORD_PMU_H
#define US_RECORD_PMU_H

#include "record/event_spec.h"

/* The terms that any event may have: period, freq, name and the configs. They are taken apart. */
bool us_apply_common_terms(char *terms, struct us_event_spec *spec, struct us_error *error);

bool us_is_pmu(const char *folder, const char *name);
/* Fills in the event PMU/TERMS/. A term is NAME or NAME=NUMBER; `terms` is taken apart. */
bool us_pmu_event(const char *folder, const char *pmu, char *terms, struct us_event_spec *spec,
                  struct us_error *error);

/* The PMUs of a hybrid processor, one for each kind of core. */
struct us_core_pmus {
    struct {
        uint32_t type;
        struct us_cpu_set cpus;
    } items[8];
    size_t count; /* zero where all cores are alike */
};

void us_find_core_pmus(const char *folder, struct us_core_pmus *pmus);

/* Addresses a generic or raw event to the PMU of `cpu`. False when there is nothing to change. */
bool us_aim_at_core(const struct us_core_pmus *pmus, unsigned cpu, struct perf_event_attr *attr);

#endif
