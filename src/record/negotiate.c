#include "record/negotiate.h"

#include "source/format.h"

#include <errno.h>
#include <stdio.h>

/* Older headers do not name attr.build_id. The bit fields follow read_format. */
enum { FLAGS_OFFSET = offsetof(struct perf_event_attr, read_format) + 8 };
#define BUILD_ID_FLAG (US_HOST_BIG_ENDIAN ? US_BIT(63 - 34) : US_ATTR_BUILD_ID)

static uint64_t get_flags(const struct perf_event_attr *attr)
{
    return us_load64((const uint8_t *)attr + FLAGS_OFFSET, US_HOST_BIG_ENDIAN);
}

static void set_flags(struct perf_event_attr *attr, uint64_t flags)
{
    memcpy((uint8_t *)attr + FLAGS_OFFSET, &flags, sizeof flags);
}

static bool is_denial(int cause)
{
    return cause == EACCES || cause == EPERM;
}

static bool is_unsupported(int cause)
{
    return cause == EINVAL || cause == EOPNOTSUPP || cause == ENOENT || cause == ENODEV ||
           cause == ENXIO || cause == E2BIG;
}

enum concession {
    NO_EXTENDED_REGISTERS = 1, /* software events refuse POWER9's */
    NO_OPTIONAL_REGISTERS = 2, /* and SVE's */
    NO_LOST_COUNT = 4,         /* before Linux 6.0 */
    WITH_GUESTS = 8,           /* some PMUs cannot exclude anything */
    ALL_CONCESSIONS = 15,
};

/* One errno covers every unsupported field, so try the combinations, the least costly first. */
static int try_concessions(const struct us_plan *plan, struct perf_event_attr *attr,
                           struct us_attr_trial trial)
{
    int cause = 0;
    for (unsigned given = 0; given <= ALL_CONCESSIONS; given++) {
        struct perf_event_attr offer = *attr;
        if (given & NO_EXTENDED_REGISTERS)
            offer.sample_regs_intr &= ~plan->extended_intr_regs;
        if (given & NO_OPTIONAL_REGISTERS) {
            offer.sample_regs_user &= ~plan->optional_user_regs;
            offer.sample_regs_intr &= ~plan->optional_intr_regs;
        }
        if (given & NO_LOST_COUNT)
            offer.read_format &= ~US_FORMAT_LOST;
        if (given & WITH_GUESTS)
            offer.exclude_guest = false;
        cause = trial.attempt(trial.context, &offer);
        if (!cause)
            *attr = offer;
        if (!is_unsupported(cause))
            break;
    }
    return cause;
}

/* False when there is nothing left to give up. */
static bool concede(const struct us_plan *plan, struct us_event_spec *spec, int cause)
{
    struct perf_event_attr *attr = &spec->attr;
    if (is_denial(cause) && !spec->modes_chosen && !attr->exclude_kernel &&
        attr->type != PERF_TYPE_TRACEPOINT) {
        attr->exclude_kernel = attr->exclude_hv = attr->exclude_callchain_kernel = true;
        return true;
    }
    if (is_unsupported(cause) && spec->most_precise && attr->precise_ip) {
        attr->precise_ip--;
        return true;
    }
    if ((is_unsupported(cause) || cause == EBUSY) && plan->default_event &&
        attr->type == PERF_TYPE_HARDWARE) {
        attr->type = PERF_TYPE_SOFTWARE;
        attr->config = PERF_COUNT_SW_CPU_CLOCK;
        snprintf(spec->name, sizeof spec->name, "cpu-clock");
        return true;
    }
    return false;
}

int us_negotiate_event(const struct us_plan *plan, struct us_event_spec *spec,
                       struct us_attr_trial trial)
{
    int cause;
    do
        cause = try_concessions(plan, &spec->attr, trial);
    while (cause && concede(plan, spec, cause));
    if (!cause && spec->attr.exclude_kernel && !spec->modes_chosen) {
        size_t length = strlen(spec->name);
        snprintf(spec->name + length, sizeof spec->name - length, "%s",
                 strpbrk(spec->name, ":/") ? "u" : ":u");
    }
    return cause;
}

int us_negotiate_tracker(const struct perf_event_attr *first, struct perf_event_attr *tracker,
                         struct us_attr_trial trial)
{
    *tracker = (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .size = first->size,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_period = 1,
        .sample_type = first->sample_type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID |
                                             PERF_SAMPLE_TIME | PERF_SAMPLE_CPU),
        .read_format = first->read_format & US_FORMAT_LOST,
        .disabled = true,
        .exclude_kernel = true,
        .exclude_hv = true,
        .mmap = true,
        .mmap2 = true,
        .mmap_data = first->mmap_data,
        .comm = true,
        .comm_exec = true,
        .task = true,
        .ksymbol = !first->exclude_kernel,
        .sample_id_all = true,
        .use_clockid = true,
        .clockid = first->clockid,
    };
    uint64_t plain = get_flags(tracker);
    set_flags(tracker, plain | BUILD_ID_FLAG);
    int cause = trial.attempt(trial.context, tracker);
    if (cause == EINVAL) { /* before Linux 5.12 */
        set_flags(tracker, plain);
        cause = trial.attempt(trial.context, tracker);
    }
    if (cause == EINVAL) { /* before Linux 5.1 */
        tracker->ksymbol = false;
        cause = trial.attempt(trial.context, tracker);
    }
    return cause;
}

void us_adopt_tracking(struct perf_event_attr *attr, const struct perf_event_attr *tracker)
{
    attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = true;
    attr->ksymbol = tracker->ksymbol;
    set_flags(attr, get_flags(attr) | (get_flags(tracker) & BUILD_ID_FLAG));
}
