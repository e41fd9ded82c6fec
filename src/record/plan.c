#include "record/plan.h"

#include "source/format.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

enum { GUESSED_RATE = 4000, MAX_TRACEPOINT_SIZE = 8192 };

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
    bool chosen = attr->sample_period || options->period || options->frequency;
    bool every_hit = !chosen && attr->type == PERF_TYPE_TRACEPOINT;
    if (!attr->sample_period) {
        attr->freq = !options->period && !every_hit;
        attr->sample_period = every_hit            ? 1
                              : options->period    ? options->period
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
    if (attr->freq || every_hit)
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
    attr->exclude_guest = true;
    attr->disabled = true;
    attr->sample_id_all = true;
    attr->use_clockid = true;
    attr->clockid = CLOCK_MONOTONIC; /* as in a jitdump */
    attr->read_format = US_FORMAT_LOST;
    if (spec->most_precise)
        attr->precise_ip = 3;
    leave_room_after_dump(attr);
}

static uint64_t expected_rate(const struct perf_event_attr *attr)
{
    if (attr->freq)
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
    return true;
}

bool us_plan_make(struct us_plan *plan, const struct us_live_options *options,
                  const struct us_host *host, struct us_error *error)
{
    static const struct us_event_spec off_cpu = {
        .name = US_OFF_CPU_EVENT,
        .modes_chosen = true, /* a switch happens in the kernel */
        .attr = {.type = PERF_TYPE_SOFTWARE,
                 .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
                 .sample_period = 1,
                 .sample_type = PERF_SAMPLE_PERIOD,
                 .context_switch = true},
    };
    struct perf_event_attr shared = {
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN,
        .sample_max_stack = host->max_stack,
    };
    plan->default_event = !options->events;
    plan->off_cpu = options->off_cpu;
    if (!check_options(options, error) ||
        !us_parse_events(options->events ? options->events : "cycles", &host->folders,
                         &plan->events, error) ||
        !plan_state(plan, options, host->kernel, &shared, error))
        return false;
    if (options->off_cpu && !us_vec_push(&plan->events, off_cpu))
        return us_fail_memory(error);

    if (plan->events.count > 1)
        shared.sample_type |= PERF_SAMPLE_IDENTIFIER;
    if (host->system_wide || options->cpus)
        shared.sample_type |= PERF_SAMPLE_CPU;
    for (size_t i = 0; i < plan->events.count; i++)
        if (*plan->events.items[i].tracepoint)
            shared.sample_type |= PERF_SAMPLE_CPU;
    for (size_t i = 0; i < plan->events.count; i++) {
        plan_rate(&plan->events.items[i], options, host);
        plan_event(&plan->events.items[i], &shared);
        plan->samples_per_second += expected_rate(&plan->events.items[i].attr);
    }
    return true;
}

void us_plan_free(struct us_plan *plan)
{
    us_vec_free(&plan->events);
}
