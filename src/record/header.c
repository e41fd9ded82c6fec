#include "record/header.h"

#include "perfdata/encode.h"
#include "record/negotiate.h"
#include "record/tracing.h"

#include <stdio.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

static const char *keep(struct us_recording *recording, const char *text)
{
    return us_arena_string(&recording->arena, text, strlen(text));
}

/* Only the first processor's lines are read; the whole file is slow to make on a large machine. */
static const char *processor_name(struct us_recording *recording)
{
    FILE *info = fopen("/proc/cpuinfo", "re");
    if (!info)
        return NULL;
    const char *name = NULL;
    for (char line[256]; !name && fgets(line, sizeof line, info) && *line != '\n';) {
        const char *value = strstr(line, ": ");
        if (value && (!strncmp(line, "model name\t", 11) || !strncmp(line, "cpu\t", 4)))
            name = us_arena_string(&recording->arena, value + 2, strcspn(value + 2, "\n"));
    }
    fclose(info);
    return name;
}

static const char *command_line(struct us_recording *recording)
{
    size_t size;
    char *words = us_system_file(&size, "/proc/self/cmdline");
    if (!words)
        return NULL;
    for (size_t i = 0; i + 1 < size; i++)
        if (!words[i])
            words[i] = ' ';
    const char *line = keep(recording, words);
    free(words);
    return line;
}

/* Lets readers show the time of day of a sample. */
static bool describe_clock(struct us_recording *recording, int clock, struct us_error *error)
{
    struct timespec wall;
    struct timespec own;
    clock_gettime(CLOCK_REALTIME, &wall);
    clock_gettime(clock, &own);
    struct {
        uint32_t version, clock;
        uint64_t wall_time, clock_time;
    } data = {1, (uint32_t)clock, (uint64_t)wall.tv_sec * US_SECOND + (uint64_t)wall.tv_nsec,
              (uint64_t)own.tv_sec * US_SECOND + (uint64_t)own.tv_nsec};
    return us_recording_add_feature(recording, US_FEATURE_CLOCK_DATA,
                                    (struct us_bytes){(const uint8_t *)&data, sizeof data}, error);
}

bool us_describe_machine(struct us_recording *recording, struct us_error *error)
{
    struct utsname names;
    if (uname(&names))
        return us_fail_errno(error, "cannot name this machine");
    recording->arch = keep(recording, names.machine);
    recording->kernel = keep(recording, names.release);
    recording->hostname = keep(recording, names.nodename);
    if (!recording->arch || !recording->kernel || !recording->hostname)
        return us_fail_memory(error);
    recording->recorder_version = "unspool " UNSPOOL_VERSION_TEXT;
    recording->cpu = processor_name(recording);
    recording->command_line = command_line(recording);
    recording->cpu_count = (uint32_t)sysconf(_SC_NPROCESSORS_CONF);
    return true;
}

static bool describe_tracepoints(struct us_recording *recording, const struct us_plan *plan,
                                 const char *tracing, struct us_error *error)
{
    char *data;
    size_t size;
    if (!us_tracing_data(tracing, &plan->events, &data, &size, error))
        return false;
    bool ok = !size || us_recording_add_feature(recording, US_FEATURE_TRACING_DATA,
                                                (struct us_bytes){(uint8_t *)data, size}, error);
    free(data);
    return ok;
}

static bool describe_groups(struct us_recording *recording, const struct us_plan *plan,
                            struct us_error *error)
{
    static const char name[16] = "{anon_group}"; /* perf's for one that has none */
    uint32_t count = 0;
    for (size_t i = 0; i < plan->events.count; i++)
        count += plan->events.items[i].followers != 0;
    if (!count)
        return true;
    struct us_encoder out = {.big_endian = US_HOST_BIG_ENDIAN};
    us_encode_u32(&out, count);
    for (uint32_t i = 0; i < plan->events.count; i++) {
        if (!plan->events.items[i].followers)
            continue;
        us_encode_u32(&out, sizeof name);
        us_encode_bytes(&out, name, sizeof name);
        us_encode_u32(&out, i);
        us_encode_u32(&out, 1 + plan->events.items[i].followers);
    }
    bool ok = out.failed ? us_fail_memory(error)
                         : us_recording_add_feature(recording, US_FEATURE_GROUP_DESC,
                                                    us_encoded(&out), error);
    us_encoder_free(&out);
    return ok;
}

/* The collector's wakers have no counter, and so no id of the kernel's. */
static bool give_missing_ids(struct us_recording *recording, struct us_error *error)
{
    const uint64_t beyond_the_kernels = UINT64_C(1) << 62;
    for (size_t i = 0; i < recording->events.count; i++)
        if (!recording->events.items[i]->ids.count &&
            !us_recording_add_id(recording, recording->events.items[i], beyond_the_kernels + i,
                                 error))
            return false;
    return true;
}

bool us_describe_events(struct us_recording *recording, const struct us_plan *plan,
                        const struct us_target *target, const struct us_counters *counters,
                        const char *tracing, struct us_error *error)
{
    for (size_t i = 0; i < plan->events.count && us_plan_shown_as(plan, i) == i; i++) {
        /* The file shows only the events that were asked for, and holds no switch records. */
        struct perf_event_attr attr = plan->events.items[i].attr;
        if (i == 0)
            us_adopt_tracking(&attr, &counters->tracker);
        attr.context_switch = false;
        attr.read_format = (attr.read_format & PERF_FORMAT_GROUP) | PERF_FORMAT_ID;
        attr.inherit = target->tasks.items[0].inherit;
        attr.enable_on_exec = target->starts_at_exec;
        if (!us_recording_add_event(recording, (struct us_bytes){(uint8_t *)&attr, attr.size},
                                    plan->events.items[i].name, error))
            return false;
    }
    for (size_t i = 0; i < counters->channels.count; i++) {
        const struct us_channel *channel = &counters->channels.items[i];
        for (size_t k = 0; k < channel->counters.count; k++) {
            struct us_counter counter = channel->counters.items[k];
            if (!us_recording_add_id(recording,
                                     recording->events.items[us_plan_shown_as(plan, counter.event)],
                                     counter.id, error))
                return false;
        }
    }
    return give_missing_ids(recording, error) && describe_groups(recording, plan, error) &&
           describe_clock(recording, plan->clock, error) &&
           describe_tracepoints(recording, plan, tracing, error);
}
