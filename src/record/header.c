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
static bool describe_clock(struct us_recording *recording, struct us_error *error)
{
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    struct {
        uint32_t version, clock;
        uint64_t wall_time, clock_time;
    } data = {1, CLOCK_MONOTONIC, (uint64_t)wall.tv_sec * US_SECOND + (uint64_t)wall.tv_nsec,
              us_now()};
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
    return describe_clock(recording, error);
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

bool us_describe_events(struct us_recording *recording, const struct us_plan *plan,
                        const struct us_target *target, const struct us_counters *counters,
                        const char *tracing, struct us_error *error)
{
    for (size_t i = 0; i < plan->events.count; i++) {
        /* The file shows only the events that were asked for, and holds no switch records. */
        struct perf_event_attr attr = plan->events.items[i].attr;
        if (i == 0)
            us_adopt_tracking(&attr, &counters->tracker);
        attr.context_switch = false;
        attr.read_format = PERF_FORMAT_ID;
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
            if (!us_recording_add_id(recording, recording->events.items[counter.event], counter.id,
                                     error))
                return false;
        }
    }
    return describe_tracepoints(recording, plan, tracing, error);
}
