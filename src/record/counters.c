#include "record/counters.h"

#include "record/bpf/pieces.h"
#include "record/negotiate.h"
#include "record/pmu.h"
#include "record/refusal.h"
#include "record/ring_sizes.h"
#include "source/layout.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

struct opening {
    struct us_counters *counters;
    struct us_plan *plan;
    const struct us_target *target;
    struct us_core_pmus cores;
    struct us_rights rights;
    struct us_error *error;
};

struct place {
    const struct us_target_task *task;
    unsigned cpu;
    int cgroup;
    int leader; /* of its group; zero for none */
    bool pauses;
};

static int call_kernel(struct perf_event_attr *attr, struct place place)
{
    bool confined = place.cgroup >= 0;
    return (int)syscall(SYS_perf_event_open, attr, confined ? place.cgroup : (int)place.task->tid,
                        (int)place.cpu, place.leader ? place.leader : -1,
                        PERF_FLAG_FD_CLOEXEC | (confined ? PERF_FLAG_PID_CGROUP : 0));
}

static int open_at(const struct opening *opening, struct perf_event_attr attr, struct place place)
{
    attr.inherit = place.task->inherit;
    attr.mmap_data &= attr.mmap; /* on any event it would bring records of mappings */
    attr.enable_on_exec =
        opening->target->starts_at_exec && !(place.pauses && opening->plan->starts_paused);
    struct perf_event_attr aimed = attr;
    if (us_aim_at_core(&opening->cores, place.cpu, &aimed)) {
        int descriptor = call_kernel(&aimed, place);
        if (descriptor >= 0)
            return descriptor;
        /* Older ARM kernels cannot be told the PMU, but find it by the CPU. */
    }
    return call_kernel(&attr, place);
}

static bool refuse(const struct opening *opening, int cause, const char *name,
                   const struct perf_event_attr *attr, struct place place)
{
    const struct us_target *target = opening->target;
    struct us_refusal refusal = {
        .cause = cause,
        .event = name,
        .attr = attr,
        .system_wide = target->system_wide,
        .in_cgroup = place.cgroup >= 0,
        .attached = target->running.count ? place.task->tid : 0,
    };
    return us_explain_refusal(&refusal, &opening->rights, opening->error);
}

bool us_samples_on(const struct us_target *target, const struct us_event_spec *spec, unsigned cpu)
{
    return us_cpu_set_has(&target->sampled_cpus, cpu) &&
           (!spec->cpus_limited || us_cpu_set_has(&spec->cpus, cpu));
}

struct trial {
    const struct opening *opening;
    struct place place;
};

static int attempt(void *context, const struct perf_event_attr *attr)
{
    struct trial *trial = context;
    const struct us_target *target = trial->opening->target;
    int cause = ESRCH;
    for (size_t i = 0; cause == ESRCH && i < target->tasks.count; i++) {
        trial->place.task = &target->tasks.items[i];
        int descriptor = open_at(trial->opening, *attr, trial->place);
        cause = descriptor < 0 ? errno : 0;
        if (descriptor >= 0)
            close(descriptor);
    }
    return cause;
}

static struct perf_event_attr timekeeper_like(const struct perf_event_attr *tracker)
{
    return (struct perf_event_attr){.type = tracker->type,
                                    .size = tracker->size,
                                    .config = tracker->config,
                                    .sample_period = 1,
                                    .sample_type = tracker->sample_type,
                                    .disabled = true,
                                    .exclude_kernel = true,
                                    .exclude_hv = true,
                                    .context_switch = true,
                                    .sample_id_all = true,
                                    .use_clockid = true,
                                    .clockid = tracker->clockid};
}

static bool negotiate(const struct opening *opening)
{
    const struct us_target *target = opening->target;
    struct us_event_specs *events = &opening->plan->events;
    struct trial trial = {opening, {.task = target->tasks.items, .cgroup = -1}};
    struct us_attr_trial kernel = {attempt, &trial};
    for (size_t i = 0; i < events->count; i++) {
        struct us_event_spec *spec = &events->items[i];
        trial.place.cpu = 0;
        while (trial.place.cpu < US_MAX_CPUS &&
               !us_samples_on(opening->target, spec, trial.place.cpu))
            trial.place.cpu++;
        if (trial.place.cpu == US_MAX_CPUS)
            return us_fail(opening->error, US_ERROR_USAGE, "%s exists on none of the chosen CPUs",
                           spec->name);
        int cause = us_negotiate_event(opening->plan, spec, kernel);
        if (cause)
            return refuse(opening, cause, spec->name, &spec->attr, trial.place);
    }
    struct perf_event_attr *tracker = &opening->counters->tracker;
    int cause = us_negotiate_tracker(&events->items[0].attr, tracker, kernel);
    struct perf_event_attr timekeeper = timekeeper_like(tracker);
    if (!cause && opening->plan->keeps_time && attempt(&trial, &timekeeper) == EINVAL)
        opening->plan->keeps_time = false; /* before Linux 4.3 */
    return !cause || refuse(opening, cause, "mappings", tracker, trial.place);
}

static bool add_counter(const struct opening *opening, struct us_channel *channel, const char *name,
                        size_t event, const struct perf_event_attr *attr, struct place place)
{
    struct us_counter counter = {open_at(opening, *attr, place),
                                 (uint32_t)event,
                                 0,
                                 place.task->tid,
                                 place.pauses,
                                 .keeps_time = attr->context_switch && opening->plan->keeps_time,
                                 .is_timed = attr->read_format & PERF_FORMAT_TOTAL_TIME_RUNNING};
    if (counter.descriptor < 0) /* a thread may have exited since it was listed */
        return errno == ESRCH || refuse(opening, errno, name, attr, place);
    if (!ioctl(counter.descriptor, PERF_EVENT_IOC_ID, &counter.id) &&
        us_vec_push(&channel->counters, counter))
        return true;
    us_fail_errno(opening->error, "cannot record %s", name);
    close(counter.descriptor);
    return false;
}

/* What the collector gives, the kernel need not prepare. */
static struct perf_event_attr kernels_share(const struct us_event_spec *spec)
{
    struct perf_event_attr attr = spec->attr;
    if (spec->counts_short_tasks && attr.type == PERF_TYPE_HARDWARE) /* for us_counters_rate() */
        attr.read_format |= PERF_FORMAT_TOTAL_TIME_RUNNING;
    if (spec->program)
        attr.sample_stack_user = US_DUMP_LABEL_SIZE;
    /* The period's field also decides how often a software event overflows. */
    if (spec->program_writes)
        attr.sample_type &=
            US_SAMPLE_ID_FIELDS | (spec->role == US_ROLE_SWITCHES ? 0 : PERF_SAMPLE_PERIOD);
    return attr;
}

/* Zero if it has none. */
static int find_counter(const struct us_channel *channel, size_t event, uint32_t tid)
{
    for (size_t i = channel->counters.count; i--;)
        if (channel->counters.items[i].event == event && channel->counters.items[i].tid == tid)
            return channel->counters.items[i].descriptor;
    return 0;
}

static bool add_sampler(const struct opening *opening, struct us_channel *channel, size_t event,
                        struct place place)
{
    const struct us_event_spec *spec = &opening->plan->events.items[event];
    struct perf_event_attr attr = kernels_share(spec);
    place.pauses = spec->role == US_ROLE_NONE || spec->role == US_ROLE_RUNNING;
    if (spec->leader_distance)
        place.leader = find_counter(channel, event - spec->leader_distance, place.task->tid);
    bool comes_from_collector = spec->role == US_ROLE_WAKERS && !*spec->tracepoint;
    if (comes_from_collector || (spec->leader_distance && !place.leader))
        return true;
    size_t index = channel->counters.count;
    if (!add_counter(opening, channel, spec->name, event, &attr, place))
        return false;
    if (index == channel->counters.count)
        return true;
    /* At once, since a thread that starts before the program is on inherits none. */
    int descriptor = channel->counters.items[index].descriptor;
    if (spec->program && ioctl(descriptor, PERF_EVENT_IOC_SET_BPF, spec->program))
        return us_fail_errno(opening->error, "cannot attach the BPF collector to %s", spec->name);
    return !spec->filter || !ioctl(descriptor, PERF_EVENT_IOC_SET_FILTER, spec->filter) ||
           us_fail(opening->error, US_ERROR_USAGE,
                   "the kernel refuses the filter '%s' for %s; tracefs lists the fields in "
                   "events/%s/format",
                   spec->filter, spec->name, spec->tracepoint);
}

static bool add_samplers(const struct opening *opening, struct us_channel *channel, unsigned cpu)
{
    const struct us_target *target = opening->target;
    for (size_t event = 0; event < opening->plan->events.count; event++) {
        const struct us_event_spec *spec = &opening->plan->events.items[event];
        for (size_t i = 0; us_samples_on(opening->target, spec, cpu) && i < target->tasks.count;
             i++) {
            struct place place = {&target->tasks.items[i], cpu,
                                  .cgroup = us_target_cgroup(target, event)};
            if (place.task->sampled && !add_sampler(opening, channel, event, place))
                return false;
        }
    }
    channel->cpu = cpu;
    channel->has_samples = channel->counters.count != 0;
    return true;
}

static bool add_trackers(const struct opening *opening, struct us_channel *channel, unsigned cpu)
{
    struct perf_event_attr attr = opening->counters->tracker;
    /* Wake for every record, so that a binary is opened while its process still runs. */
    attr.watermark = true;
    attr.wakeup_watermark = 1;
    for (size_t i = 0; i < opening->target->tasks.count; i++) {
        struct place place = {&opening->target->tasks.items[i], cpu, .cgroup = -1};
        if (!add_counter(opening, channel, "mappings", 0, &attr, place))
            return false;
    }
    return true;
}

/* The last channel if it is still empty, else a new one. */
static struct us_channel *fresh_channel(const struct opening *opening)
{
    struct us_counters *counters = opening->counters;
    size_t count = counters->channels.count;
    if ((!count || counters->channels.items[count - 1].counters.count) &&
        !us_vec_push(&counters->channels, (struct us_channel){0})) {
        us_fail_memory(opening->error);
        return NULL;
    }
    return &counters->channels.items[counters->channels.count - 1];
}

static bool add_timekeepers(const struct opening *opening, struct us_channel *channel, unsigned cpu)
{
    struct perf_event_attr attr = timekeeper_like(&opening->counters->tracker);
    bool is_alone = !channel->counters.count;
    for (size_t i = 0; i < opening->target->tasks.count; i++) {
        struct place place = {&opening->target->tasks.items[i], cpu, .cgroup = -1};
        if (place.task->sampled &&
            !add_counter(opening, channel, "context switches", 0, &attr, place))
            return false;
    }
    channel->has_only_switches = is_alone && channel->counters.count;
    return true;
}

static bool open_channels(const struct opening *opening, struct us_ring_sizes sizes)
{
    for (size_t i = 0; i < opening->plan->events.count; i++)
        us_fit_to_ring(&opening->plan->events.items[i].attr, sizes.samples);
    struct us_channel *channel = NULL;
    for (size_t i = 0; i < opening->target->cpus.count; i++) {
        unsigned cpu = opening->target->cpus.items[i];
        if (!(channel = fresh_channel(opening)) || !add_samplers(opening, channel, cpu))
            return false;
        if (sizes.tracking && !(channel = fresh_channel(opening)))
            return false;
        if (!add_trackers(opening, channel, cpu))
            return false;
        if (!sizes.keeps_time)
            continue;
        if (sizes.tracking && !(channel = fresh_channel(opening)))
            return false;
        if (!add_timekeepers(opening, channel, cpu))
            return false;
    }
    if (channel && !channel->counters.count)
        opening->counters->channels.count--;
    return true;
}

/* Returns errno. */
static int map_channels(struct us_counters *counters, struct us_ring_sizes sizes)
{
    int cause = ESRCH;
    for (size_t i = 0; i < counters->channels.count; i++) {
        struct us_channel *channel = &counters->channels.items[i];
        int owner = channel->counters.items[0].descriptor;
        size_t size = channel->has_only_switches                ? US_SWITCH_RING_SIZE
                      : sizes.tracking && !channel->has_samples ? sizes.tracking
                                                                : sizes.samples;
        if (!us_ring_map(&channel->ring, owner, size))
            return errno;
        for (size_t k = 1; k < channel->counters.count; k++)
            if (ioctl(channel->counters.items[k].descriptor, PERF_EVENT_IOC_SET_OUTPUT, owner))
                return errno;
        if (channel->has_samples)
            cause = 0;
    }
    return cause;
}

bool us_counters_open(struct us_counters *counters, struct us_plan *plan,
                      const struct us_target *target, size_t ring_size, struct us_error *error)
{
    struct opening opening = {counters, plan, target, .rights = us_current_rights(),
                              .error = error};
    us_find_core_pmus(US_PMU_FOLDER, &opening.cores);
    if (!negotiate(&opening))
        return false;
    struct us_ring_sizes sizes = us_first_ring_sizes(
        plan, ring_size, target->cpus.count,
        opening.rights.locks_memory ? UINT64_MAX : us_lockable_memory(target->cpus.count));
    /* The watermarks depend on the sizes, so another try means opening everything again. */
    for (;;) {
        if (!open_channels(&opening, sizes))
            return false;
        counters->ring_size = sizes.samples;
        int cause = map_channels(counters, sizes);
        if (!cause)
            return true;
        us_counters_close(counters);
        errno = cause;
        if (cause != EPERM && cause != ENOMEM)
            return us_fail_errno(error, "cannot set up the kernel's ring buffers");
        if (!us_shrink_ring_sizes(&sizes))
            return us_explain_ring_refusal(sizes, target->cpus.count, cause, error);
    }
}

void us_counters_close(struct us_counters *counters)
{
    for (size_t i = 0; i < counters->channels.count; i++) {
        struct us_channel *channel = &counters->channels.items[i];
        us_ring_unmap(&channel->ring);
        for (size_t k = 0; k < channel->counters.count; k++)
            close(channel->counters.items[k].descriptor);
        us_vec_free(&channel->counters);
    }
    us_vec_free(&counters->channels);
}

static bool pauses(const struct us_counter *counter)
{
    return counter->pauses;
}

static bool never_pauses(const struct us_counter *counter)
{
    return !counter->pauses;
}

static bool keeps_time(const struct us_counter *counter)
{
    return counter->keeps_time;
}

static bool switch_counters(const struct us_counters *counters,
                            bool (*is_chosen)(const struct us_counter *), bool on)
{
    bool ok = true;
    for (size_t i = 0; i < counters->channels.count; i++) {
        const struct us_channel *channel = &counters->channels.items[i];
        for (size_t k = 0; k < channel->counters.count; k++)
            if (is_chosen(&channel->counters.items[k]))
                ok &= !ioctl(channel->counters.items[k].descriptor,
                             on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    }
    return ok;
}

bool us_counters_enable(const struct us_counters *counters, bool paused, struct us_error *error)
{
    return (switch_counters(counters, never_pauses, true) &&
            (paused || switch_counters(counters, pauses, true))) ||
           us_fail_errno(error, "cannot start the events");
}

void us_counters_pause(const struct us_counters *counters, bool paused)
{
    switch_counters(counters, pauses, !paused);
}

void us_counters_disable(const struct us_counters *counters)
{
    switch_counters(counters, pauses, false);
    switch_counters(counters, never_pauses, false);
}

void us_counters_keep_time(const struct us_counters *counters, bool on)
{
    switch_counters(counters, keeps_time, on);
}

/* Zero where the counter does not tell. */
struct reading {
    uint64_t count, time, lost;
};

static struct reading read_counter(const struct us_counter *counter)
{
    uint64_t words[3] = {0};
    if (read(counter->descriptor, words, sizeof(uint64_t) * (2U + counter->is_timed)) < 0)
        return (struct reading){0};
    return counter->is_timed ? (struct reading){words[0], words[1], words[2]}
                             : (struct reading){words[0], 0, words[1]};
}

double us_counters_rate(const struct us_counters *counters)
{
    double count = 0, time = 0;
    for (size_t i = 0; i < counters->channels.count; i++) {
        const struct us_channel *channel = &counters->channels.items[i];
        for (size_t k = 0; k < channel->counters.count; k++) {
            if (!channel->counters.items[k].is_timed)
                continue;
            struct reading reading = read_counter(&channel->counters.items[k]);
            count += (double)reading.count;
            time += (double)reading.time;
        }
    }
    return time > 0 ? count / time : 0;
}

uint64_t us_channel_lost(const struct us_channel *channel)
{
    uint64_t lost = 0;
    for (size_t i = 0; i < channel->counters.count; i++)
        lost += read_counter(&channel->counters.items[i]).lost;
    return lost;
}
