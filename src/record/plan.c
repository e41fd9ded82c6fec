#include "record/plan.h"

#include "source/format.h"
#include "source/waiting.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

enum {
    GUESSED_RATE = 4000,
    MAX_TRACEPOINT_SIZE = 8192,
    SHORTEST_WAIT_PERIOD = 100000, /* nanoseconds */
};

static bool refuse_register(const struct us_arch *kernel, const char *name, size_t length,
                            struct us_error *error)
{
    char known[768] = "";
    for (unsigned bit = 0; bit < 64; bit++) {
        const char *candidate = us_arch_register_name(kernel, bit);
        size_t used = strlen(known);
        if (candidate && (kernel->sampling.user_mask >> bit & 1))
            snprintf(known + used, sizeof known - used, " %s", candidate);
    }
    return us_fail(error, US_ERROR_USAGE, "no register '%.*s' on %s, which has:%s", (int)length,
                   name, kernel->name, known);
}

static bool parse_registers(const struct us_arch *kernel, const char *list, uint64_t *mask,
                            struct us_error *error)
{
    *mask = list && !*list ? kernel->sampling.user_mask : 0;
    while (list && *list) {
        size_t length = strcspn(list, ",");
        uint64_t bits = 0;
        for (unsigned bit = 0; bit < 64; bit++) {
            const char *name = us_arch_register_name(kernel, bit);
            if (name && !strncasecmp(name, list, length) && !name[length])
                bits |= US_BIT(bit);
        }
        const struct us_sampling *sampling = &kernel->sampling;
        bits &= sampling->user_mask | sampling->optional_mask | sampling->extended_mask;
        if (!bits)
            return refuse_register(kernel, list, length, error);
        *mask |= bits;
        list += length + (list[length] == ',');
    }
    return true;
}

/* The fields of `shared` are the same for every event. */
static bool plan_state(struct us_plan *plan, const struct us_live_options *options,
                       const struct us_arch *kernel, struct perf_event_attr *shared,
                       struct us_error *error)
{
    if (!kernel)
        return (options->frame_pointers && !options->user_regs && !options->intr_regs) ||
               us_fail(error, US_ERROR_USAGE,
                       "unspool does not know this processor's registers; only -g works here");
    uint64_t user;
    uint64_t interrupt;
    if (!parse_registers(kernel, options->user_regs, &user, error) ||
        !parse_registers(kernel, options->intr_regs, &interrupt, error))
        return false;
    const struct us_sampling *sampling = &kernel->sampling;
    if (!options->frame_pointers || (options->user_regs && !*options->user_regs))
        plan->optional_user_regs = sampling->optional_mask & ~user;
    if (options->intr_regs && !*options->intr_regs) {
        plan->optional_intr_regs = sampling->optional_mask;
        plan->extended_intr_regs = sampling->extended_mask;
    }
    if (options->frame_pointers && !sampling->leaf_mask)
        return us_fail(error, US_ERROR_USAGE,
                       "Linux on %s follows no frame pointers; leave out -g to get call stacks",
                       kernel->name);
    if (options->frame_pointers) {
        user |= sampling->leaf_mask;
        /* Left in the file, these words would make perf unwind them too. */
        shared->sample_stack_user = options->dumps_only ? 0 : sampling->leaf_stack_bytes;
    } else {
        user |= sampling->user_mask;
        shared->sample_stack_user = options->dump_size ? options->dump_size : US_MAX_DUMP_SIZE;
        shared->sample_stack_user = (shared->sample_stack_user + 7) & ~7U;
        shared->exclude_callchain_user = options->dumps_only;
    }
    shared->sample_regs_user = user | plan->optional_user_regs;
    shared->sample_regs_intr = interrupt | plan->optional_intr_regs | plan->extended_intr_regs;
    shared->sample_type |= (user ? PERF_SAMPLE_REGS_USER : 0) |
                           (shared->sample_stack_user ? PERF_SAMPLE_STACK_USER : 0) |
                           (interrupt ? PERF_SAMPLE_REGS_INTR : 0);
    return true;
}

static void plan_rate(struct us_event_spec *spec, const struct us_live_options *options,
                      const struct us_host *host)
{
    struct perf_event_attr *attr = &spec->attr;
    if (spec->reads_group && spec->leader_distance) {
        attr->freq = false;
        attr->sample_period = 0;
        return;
    }
    /* A count of the user's own events is no number of nanoseconds. */
    uint64_t period = spec->role == US_ROLE_RUNNING && options->events ? 0 : options->period;
    bool chosen = attr->sample_period || period || options->frequency;
    bool every_hit =
        !chosen && (attr->type == PERF_TYPE_TRACEPOINT || attr->type == PERF_TYPE_BREAKPOINT);
    if (!attr->sample_period) {
        attr->freq = !period && !every_hit;
        attr->sample_period = every_hit            ? 1
                              : period             ? period
                              : options->frequency ? options->frequency
                                                   : US_DEFAULT_FREQUENCY;
    }
    if (attr->freq && attr->sample_freq > host->max_frequency) {
        if (attr->sample_freq != US_HIGHEST_FREQUENCY)
            us_warn(&options->warnings,
                    "sampling %s at %" PRIu64 " Hz, the most that "
                    "kernel.perf_event_max_sample_rate allows",
                    spec->name, host->max_frequency);
        attr->sample_freq = host->max_frequency;
    }
    /* With this field, a software event ignores a fixed period and samples every hit. */
    if (attr->freq || every_hit || spec->role)
        attr->sample_type |= PERF_SAMPLE_PERIOD;
}

/* The kernel trims a dump to fit the record, but forgets the registers that come after it. */
static void leave_room_after_dump(struct perf_event_attr *attr)
{
    uint32_t others = 2048 + 8U * attr->sample_max_stack +
                      (attr->sample_type & PERF_SAMPLE_RAW ? MAX_TRACEPOINT_SIZE : 0);
    uint32_t room = others < US_MAX_DUMP_SIZE ? US_MAX_DUMP_SIZE - others : 0;
    if (attr->sample_regs_intr && attr->sample_stack_user > room)
        attr->sample_stack_user = room;
}

static void plan_event(struct us_event_spec *spec, const struct perf_event_attr *shared)
{
    struct perf_event_attr *attr = &spec->attr;
    attr->size = PERF_ATTR_SIZE_VER5; /* all that we use, and old readers refuse more */
    attr->sample_type |= shared->sample_type;
    if (attr->type == PERF_TYPE_TRACEPOINT)
        attr->sample_type |= PERF_SAMPLE_RAW;
    attr->sample_regs_user = shared->sample_regs_user;
    attr->sample_regs_intr = shared->sample_regs_intr;
    attr->sample_stack_user = shared->sample_stack_user;
    attr->sample_max_stack = shared->sample_max_stack;
    attr->exclude_callchain_user = shared->exclude_callchain_user;
    attr->exclude_callchain_kernel = attr->exclude_kernel;
    attr->exclude_guest |= spec->role != US_ROLE_NONE;
    attr->disabled = true;
    attr->sample_id_all = true;
    attr->use_clockid = true;
    attr->clockid = shared->clockid;
    attr->mmap_data = shared->mmap_data;
    attr->read_format = spec->reads_group ? PERF_FORMAT_GROUP | PERF_FORMAT_ID : US_FORMAT_LOST;
    if (spec->reads_group)
        attr->sample_type |= PERF_SAMPLE_READ;
    if (spec->most_precise)
        attr->precise_ip = 3;
    leave_room_after_dump(attr);
}

static uint64_t expected_rate(const struct perf_event_attr *attr)
{
    if (attr->freq || !attr->sample_period)
        return attr->sample_freq;
    bool is_clock = attr->type == PERF_TYPE_SOFTWARE && attr->config <= PERF_COUNT_SW_TASK_CLOCK;
    return is_clock ? US_SECOND / attr->sample_period + 1 : GUESSED_RATE;
}

static bool check_options(const struct us_live_options *options, struct us_error *error)
{
    if (options->frequency && options->period)
        return us_fail(error, US_ERROR_USAGE, "give a frequency (-F) or a period (-c), not both");
    if (options->dump_size > US_MAX_DUMP_SIZE)
        return us_fail(error, US_ERROR_USAGE, "a stack dump holds at most %d bytes",
                       US_MAX_DUMP_SIZE);
    if (options->all_user && options->all_kernel)
        return us_fail(error, US_ERROR_USAGE, "give --all-user or --all-kernel, not both");
    if (options->wall && options->off_cpu)
        return us_fail(error, US_ERROR_USAGE, "--wall has all that --off-cpu has; give only one");
    if (options->wall && options->cpus)
        return us_fail(error, US_ERROR_USAGE,
                       "--wall does not go with -C: a thread on another CPU would seem to wait");
    return true;
}

static bool choose_clock(struct us_plan *plan, const struct us_live_options *options,
                         struct us_error *error)
{
    static const struct {
        const char *name, *alias;
        int clock;
    } clocks[] = {
        {"monotonic", "mono", CLOCK_MONOTONIC},
        {"monotonic_raw", "raw", CLOCK_MONOTONIC_RAW},
        {"realtime", "real", CLOCK_REALTIME},
        {"boottime", "boot", CLOCK_BOOTTIME},
        {"tai", "tai", CLOCK_TAI},
    };
    const char *name = options->clock ? options->clock : "monotonic"; /* as in a jitdump */
    name += strncasecmp(name, "CLOCK_", strlen("CLOCK_")) ? 0 : strlen("CLOCK_");
    for (size_t i = 0; i < US_COUNT_OF(clocks); i++) {
        uint64_t number;
        if (strcasecmp(name, clocks[i].name) != 0 && strcasecmp(name, clocks[i].alias) != 0 &&
            !(us_parse_number(name, &number) && number == (uint64_t)clocks[i].clock))
            continue;
        plan->clock = clocks[i].clock;
        return plan->clock == CLOCK_MONOTONIC || (!options->wall && !options->off_cpu) ||
               us_fail(error, US_ERROR_USAGE,
                       "waits are timed by the monotonic clock; leave out -k");
    }
    return us_fail(error, US_ERROR_USAGE,
                   "-k takes monotonic, monotonic_raw, realtime, boottime or tai, not '%s'",
                   options->clock);
}

static bool apply_filter(struct us_event_specs *events, struct us_event_filter filter,
                         struct us_error *error)
{
    bool applied = false;
    for (size_t i = 0; i < events->count; i++) {
        struct us_event_spec *spec = &events->items[i];
        if (spec->end_in_list != filter.end_in_list || !*spec->tracepoint)
            continue;
        if (spec->filter)
            return us_fail(error, US_ERROR_USAGE, "%s has two filters; join them with &&",
                           spec->name);
        spec->filter = filter.expression;
        applied = true;
    }
    return applied || us_fail(error, US_ERROR_USAGE, "--filter must follow -e with a tracepoint");
}

static bool add_chosen_events(struct us_plan *plan, const struct us_live_options *options,
                              const struct us_host *host, struct us_error *error)
{
    size_t first = plan->events.count;
    plan->default_event = !options->events && !options->wall;
    if ((options->events || plan->default_event) &&
        !us_parse_events(options->events ? options->events : "cycles", &host->folders,
                         &plan->events, error))
        return false;
    for (size_t i = first; i < plan->events.count; i++) {
        struct us_event_spec *spec = &plan->events.items[i];
        if (spec->modes_chosen || (!options->all_user && !options->all_kernel))
            continue;
        spec->modes_chosen = true;
        spec->attr.exclude_user = options->all_kernel;
        spec->attr.exclude_kernel = spec->attr.exclude_hv = options->all_user;
    }
    for (size_t i = 0; i < options->filter_count; i++)
        if (!apply_filter(&plan->events, options->filters[i], error))
            return false;
    return true;
}

static bool add_own_event(struct us_plan *plan, enum us_event_role role, const char *name,
                          uint64_t config, struct us_error *error)
{
    /* A switch happens in the kernel, so there is no falling back on user mode. */
    struct us_event_spec spec = {.role = role,
                                 .modes_chosen = true,
                                 .attr = {.type = PERF_TYPE_SOFTWARE,
                                          .config = config,
                                          .sample_period = role != US_ROLE_RUNNING,
                                          .context_switch = role == US_ROLE_SWITCHES}};
    spec.attr.sample_type = role == US_ROLE_WAKERS ? PERF_SAMPLE_ADDR : 0;
    snprintf(spec.name, sizeof spec.name, "%s", name);
    return us_vec_push(&plan->events, spec) || us_fail_memory(error);
}

static bool add_events(struct us_plan *plan, const struct us_live_options *options,
                       const struct us_host *host, struct us_error *error)
{
    plan->wall = options->wall;
    plan->wakers = options->wall && !options->no_wakers;
    return (!plan->wall ||
            add_own_event(plan, US_ROLE_RUNNING, US_WALL_EVENT, PERF_COUNT_SW_CPU_CLOCK, error)) &&
           add_chosen_events(plan, options, host, error) &&
           (!plan->wakers ||
            add_own_event(plan, US_ROLE_WAKERS, US_WAKER_EVENT, PERF_COUNT_SW_DUMMY, error)) &&
           ((!plan->wall && !options->off_cpu) ||
            add_own_event(plan, US_ROLE_SWITCHES, plan->wall ? US_WALL_EVENT : US_OFF_CPU_EVENT,
                          PERF_COUNT_SW_CONTEXT_SWITCHES, error));
}

/* Waits are sampled as finely as running is. */
static uint64_t wall_period(const struct perf_event_attr *clock)
{
    uint64_t period = clock->freq ? US_SECOND / clock->sample_freq : clock->sample_period;
    return period < SHORTEST_WAIT_PERIOD ? SHORTEST_WAIT_PERIOD
           : period > US_SECOND          ? US_SECOND
                                         : period;
}

/* Only what grows with time can be made up from time. */
static bool choose_event_of_short_tasks(struct us_plan *plan)
{
    for (size_t i = 0; i < plan->events.count; i++) {
        struct us_event_spec *spec = &plan->events.items[i];
        const struct perf_event_attr *attr = &spec->attr;
        bool follows_time =
            (attr->type == PERF_TYPE_SOFTWARE && attr->config <= PERF_COUNT_SW_TASK_CLOCK) ||
            (attr->type == PERF_TYPE_HARDWARE && (attr->config == PERF_COUNT_HW_CPU_CYCLES ||
                                                  attr->config == PERF_COUNT_HW_REF_CPU_CYCLES));
        if (follows_time && !spec->role && !spec->reads_group)
            return spec->counts_short_tasks = true;
    }
    return false;
}

bool us_plan_make(struct us_plan *plan, const struct us_live_options *options,
                  const struct us_host *host, struct us_error *error)
{
    struct perf_event_attr shared = {
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN,
        .sample_max_stack = host->max_stack,
        .mmap_data = options->data_addresses,
    };
    if (!check_options(options, error) || !choose_clock(plan, options, error) ||
        !add_events(plan, options, host, error) ||
        !plan_state(plan, options, host->kernel, &shared, error))
        return false;
    shared.clockid = plan->clock;
    if (options->data_addresses)
        shared.sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;
    if (plan->events.count > 1)
        shared.sample_type |= PERF_SAMPLE_IDENTIFIER;
    if (host->system_wide || options->cpus || plan->wakers)
        shared.sample_type |= PERF_SAMPLE_CPU;
    for (size_t i = 0; i < plan->events.count; i++)
        if (*plan->events.items[i].tracepoint)
            shared.sample_type |= PERF_SAMPLE_CPU;
    for (size_t i = 0; i < plan->events.count; i++) {
        plan_rate(&plan->events.items[i], options, host);
        plan_event(&plan->events.items[i], &shared);
        plan->samples_per_second += expected_rate(&plan->events.items[i].attr);
    }
    plan->sample_interval = US_SECOND / (plan->samples_per_second + 1);
    plan->wait_period = plan->wall         ? wall_period(&plan->events.items[0].attr)
                        : options->off_cpu ? US_MILLISECOND
                                           : 0;
    plan->keeps_time = host->inherits && choose_event_of_short_tasks(plan) && !plan->wait_period;
    return true;
}

/* Zero if the tracepoint has no such field. */
static uint32_t find_waiter_offset(const char *tracing, const char *tracepoint)
{
    static const char before[] = " pid;\toffset:";
    char *format = us_system_file(NULL, "%s/events/%s/format", tracing, tracepoint);
    const char *field = format ? strstr(format, before) : NULL;
    uint32_t offset = field ? (uint32_t)strtoul(field + strlen(before), NULL, 10) : 0;
    free(format);
    return offset;
}

void us_plan_trace_wakers(struct us_plan *plan, const struct us_host *host,
                          const struct us_warnings *warnings)
{
    if (!plan->wakers)
        return;
    struct us_event_spec *wakers = &plan->events.items[plan->events.count - 2];
    struct us_event_specs found = {0};
    struct us_error ignored;
    if (host->may_trace && us_parse_events("sched:sched_waking", &host->folders, &found, &ignored))
        plan->waiter_offset = find_waiter_offset(host->folders.tracing, found.items[0].tracepoint);
    if (found.items && plan->waiter_offset) {
        memcpy(wakers->tracepoint, found.items[0].tracepoint, sizeof wakers->tracepoint);
        wakers->attr.type = PERF_TYPE_TRACEPOINT;
        wakers->attr.config = found.items[0].attr.config;
        wakers->attr.sample_type |= PERF_SAMPLE_RAW;
        leave_room_after_dump(&wakers->attr);
    } else {
        us_warn(warnings, "waits will have no wakers: without the BPF collector that needs root "
                          "and a mounted tracefs, outside any container");
        *wakers = plan->events.items[--plan->events.count];
        plan->wakers = false;
    }
    us_vec_free(&found);
}

bool us_plan_copy(struct us_plan *copy, const struct us_plan *plan)
{
    *copy = *plan;
    copy->events = (struct us_event_specs){0};
    for (size_t i = 0; i < plan->events.count; i++)
        if (!us_vec_push(&copy->events, plan->events.items[i]))
            return false;
    return true;
}

void us_plan_free(struct us_plan *plan)
{
    us_vec_free(&plan->events);
}
