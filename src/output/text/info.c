#include "output/text/info.h"

#include "output/escape.h"
#include "output/units.h"
#include "source/format.h"

#include <inttypes.h>

static bool cover_events(struct us_info *info)
{
    while (info->events.count < info->recording->events.count)
        if (!us_vec_push(&info->events, (struct us_event_totals){0}))
            return false;
    return true;
}

static void add(struct us_event_totals *totals, struct us_event_totals more)
{
    totals->samples += more.samples;
    if (__builtin_add_overflow(totals->period_sum, more.period_sum, &totals->period_sum))
        totals->period_sum = UINT64_MAX;
}

static bool count_once(struct us_map *seen, uint64_t first, uint64_t second, uint64_t *count)
{
    uint32_t *mark = us_map_at(seen, first, second);
    if (!mark)
        return false;
    *count += *mark == US_NONE;
    *mark = 0;
    return true;
}

static bool count_sample(struct us_info *info, struct us_map *tasks, const struct us_sample *sample)
{
    const struct us_sample_fields *fields = &sample->fields;
    if (!cover_events(info))
        return false;
    add(&info->all, (struct us_event_totals){1, fields->period});
    add(&info->events.items[sample->event->index], (struct us_event_totals){1, fields->period});
    info->dumps += fields->stack.size != 0;
    if (fields->time && (!info->first_time || fields->time < info->first_time))
        info->first_time = fields->time;
    if (fields->time > info->last_time)
        info->last_time = fields->time;
    return !(sample->event->attr.sample_type & PERF_SAMPLE_TID) ||
           (count_once(tasks, fields->pid, UINT64_MAX, &info->processes) &&
            count_once(tasks, fields->pid, fields->tid, &info->threads));
}

bool us_info_gather(struct us_info *info, struct us_pipeline *pipeline, struct us_error *error)
{
    struct us_map tasks = {0};
    const struct us_sample *sample;
    enum us_next next;
    info->recording = us_pipeline_recording(pipeline);
    us_pipeline_skip_unwinding(pipeline, true);
    do
        next = us_pipeline_next(pipeline, &sample, error);
    while (next == US_NEXT_ITEM && count_sample(info, &tasks, sample));
    us_map_free(&tasks);
    info->arch = us_pipeline_kernel_arch(pipeline);
    if (next == US_NEXT_FAILED)
        return false;
    struct us_pipeline *joined = us_pipeline_options(pipeline)->joined;
    if (next != US_NEXT_DONE || !cover_events(info) ||
        (joined && !(info->next = calloc(1, sizeof *info))))
        return us_fail_memory(error);
    return !joined || us_info_gather(info->next, joined, error);
}

void us_info_free(struct us_info *info)
{
    us_vec_free(&info->events);
    if (info->next)
        us_info_free(info->next);
    free(info->next);
}

static const char *byte_order(const struct us_recording *recording)
{
    return recording->big_endian ? "big" : "little";
}

static void put_label(struct us_sink *sink, const char *label)
{
    us_put_format(sink, "%-11s", label);
}

static void put_row(struct us_sink *sink, const char *label, const char *text)
{
    if (!text)
        return;
    put_label(sink, label);
    us_put_text(sink, text);
    us_put_char(sink, '\n');
}

static void put_count(struct us_sink *sink, uint64_t count, const char *one, const char *many)
{
    char text[US_NUMBER_SIZE];
    us_put_format(sink, "%s %s", us_format_count(text, count), count == 1 ? one : many);
}

static void put_file(struct us_sink *sink, const struct us_recording *recording)
{
    put_label(sink, "Recording");
    us_put_text(sink, recording->name);
    us_put_format(sink, " (%s-endian%s%s%s)\n", byte_order(recording),
                  recording->pipe_format ? ", pipe format" : "",
                  recording->compressed ? ", compressed records" : "",
                  recording->complete ? "" : ", cut short");
}

static void put_machine(struct us_sink *sink, const struct us_info *info)
{
    const struct us_recording *recording = info->recording;
    put_label(sink, "Machine");
    if (recording->arch)
        us_put_text(sink, recording->arch);
    else if (info->arch)
        us_put_format(sink, "%s (inferred)", info->arch->name);
    else
        us_put(sink, "unknown");
    if (recording->cpu_count) {
        us_put(sink, ", ");
        put_count(sink, recording->cpu_count, "CPU", "CPUs");
    }
    if (recording->cpu) {
        us_put(sink, ", ");
        us_put_text(sink, recording->cpu);
    }
    us_put_char(sink, '\n');
}

static void put_times(struct us_sink *sink, const struct us_recording *recording)
{
    char date[US_DATE_SIZE];
    if (recording->wall_offset && recording->first_time) {
        put_row(sink, "Started",
                us_format_date(date, recording->first_time + recording->wall_offset));
        put_row(sink, "Ended", us_format_date(date, recording->last_time + recording->wall_offset));
    } else if (recording->written) {
        put_row(sink, "Written", us_format_date(date, recording->written));
    }
}

static void put_samples(struct us_sink *sink, const struct us_info *info)
{
    char text[US_NUMBER_SIZE];
    put_label(sink, "Samples");
    us_put(sink, us_format_count(text, info->all.samples));
    if (info->last_time > info->first_time)
        us_put_format(sink, " over %s",
                      us_format_cost(text, (double)(info->last_time - info->first_time), true));
    if (info->threads) {
        us_put(sink, ", from ");
        put_count(sink, info->threads, "thread", "threads");
        us_put(sink, " of ");
        put_count(sink, info->processes, "process", "processes");
    }
    us_put_char(sink, '\n');
    if (info->recording->lost)
        put_row(sink, "Lost", us_format_count(text, info->recording->lost));
    if (info->recording->throttles) {
        put_label(sink, "Throttled");
        put_count(sink, info->recording->throttles, "time", "times");
        us_put_format(sink, ", for %s\n",
                      us_format_cost(text, (double)info->recording->throttled_time, true));
    }
    put_label(sink, "Dumps");
    if (info->dumps) {
        put_count(sink, info->dumps, "sample holds", "samples hold");
        us_put(sink, " stack memory, and with it any secrets\n");
    } else {
        us_put(sink, "none: no sample holds stack memory\n");
    }
    put_row(sink, "Build ids", us_format_count(text, info->recording->binaries.count));
}

static void put_contents(struct us_sink *sink, const struct us_attr *attr)
{
    static const struct {
        uint64_t field;
        const char *name;
    } fields[] = {
        {PERF_SAMPLE_CALLCHAIN, "call chain"},
        {PERF_SAMPLE_BRANCH_STACK, "branches"},
        {PERF_SAMPLE_REGS_USER, "user registers"},
        {PERF_SAMPLE_REGS_INTR, "interrupt registers"},
        {PERF_SAMPLE_READ, "counters"},
        {PERF_SAMPLE_RAW, "raw data"},
    };
    char text[US_NUMBER_SIZE];
    us_put_format(sink, attr->flags & US_ATTR_FREQUENCY ? "%s Hz" : "period %s",
                  us_format_count(text, attr->period_or_frequency));
    for (size_t i = 0; i < US_COUNT_OF(fields); i++)
        if (attr->sample_type & fields[i].field)
            us_put_format(sink, ", %s", fields[i].name);
    if (attr->sample_type & PERF_SAMPLE_STACK_USER)
        us_put_format(sink, ", up to %s bytes of stack", us_format_count(text, attr->stack_size));
}

static void put_events(struct us_sink *sink, const struct us_info *info)
{
    if (info->events.count)
        us_put_format(sink, "\n%11s %10s  %s\n", "Samples", "Total", "Event");
    for (size_t i = 0; i < info->events.count; i++) {
        const struct us_event *event = info->recording->events.items[i];
        struct us_event_totals totals = info->events.items[i];
        char samples[US_NUMBER_SIZE], cost[US_NUMBER_SIZE];
        us_put_format(sink, "%11s %10s  ", us_format_count(samples, totals.samples),
                      us_format_cost(cost, (double)totals.period_sum, us_event_counts_time(event)));
        us_put_text(sink, event->name);
        us_put(sink, " (");
        put_contents(sink, &event->attr);
        us_put(sink, ")\n");
    }
}

void us_write_info(const struct us_info *info, struct us_sink *sink)
{
    const struct us_recording *recording = info->recording;
    put_file(sink, recording);
    put_row(sink, "Command", recording->command_line);
    put_row(sink, "Recorder", recording->recorder_version);
    put_row(sink, "Host", recording->hostname);
    put_row(sink, "Kernel", recording->kernel);
    put_machine(sink, info);
    put_times(sink, recording);
    put_samples(sink, info);
    put_events(sink, info);
    if (!info->next)
        return;
    us_put_char(sink, '\n');
    us_write_info(info->next, sink);
}

static void put_totals(struct us_sink *sink, struct us_event_totals totals)
{
    us_put_format(sink, ",\"samples\":%" PRIu64 ",\"period_sum\":%" PRIu64, totals.samples,
                  totals.period_sum);
}

/* Adds what the recordings from `info` up to `end` have of an event; false if none has it. */
static bool add_event(struct us_event_totals *totals, const struct us_info *info,
                      const struct us_info *end, const char *name)
{
    bool found = false;
    for (; info != end; info = info->next)
        for (size_t i = 0; i < info->events.count; i++)
            if (strcmp(info->recording->events.items[i]->name, name) == 0) {
                add(totals, info->events.items[i]);
                found = true;
            }
    return found;
}

static void put_events_json(struct us_sink *sink, const struct us_info *first)
{
    const char *separator = "";
    for (const struct us_info *info = first; info; info = info->next)
        for (size_t i = 0; i < info->events.count; i++) {
            const char *name = info->recording->events.items[i]->name;
            struct us_event_totals totals = info->events.items[i], earlier = {0};
            if (add_event(&earlier, first, info, name))
                continue;
            add_event(&totals, info->next, NULL, name);
            us_put_format(sink, "%s{\"name\":", separator);
            us_put_json(sink, name);
            put_totals(sink, totals);
            us_put_char(sink, '}');
            separator = ",";
        }
}

void us_write_info_json(const struct us_info *info, struct us_sink *sink)
{
    const struct us_recording *recording = info->recording;
    us_put(sink, "{\"schema\":1,\"arch\":");
    us_put_json(sink, recording->arch || !info->arch ? recording->arch : info->arch->name);
    us_put_format(sink, ",\"byte_order\":\"%s\",\"kernel\":", byte_order(recording));
    us_put_json(sink, recording->kernel);
    struct us_event_totals all = {0};
    uint64_t lost = 0, dumps = 0, start = UINT64_MAX;
    bool complete = true;
    for (const struct us_info *part = info; part; part = part->next) {
        uint64_t first = part->recording->first_time, offset = part->recording->wall_offset;
        add(&all, part->all);
        lost += part->recording->lost;
        dumps += part->dumps;
        complete &= part->recording->complete;
        start = first && offset && first + offset < start ? first + offset : start;
    }
    put_totals(sink, all);
    if (start != UINT64_MAX)
        us_put_format(sink, ",\"start_time\":%" PRIu64, start);
    us_put_format(sink, ",\"dumps\":%" PRIu64, dumps);
    us_put_format(sink, ",\"lost\":%" PRIu64 ",\"complete\":%s,\"events\":[", lost,
                  complete ? "true" : "false");
    put_events_json(sink, info);
    us_put(sink, "]}\n");
}
