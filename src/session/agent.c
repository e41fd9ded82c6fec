#include "session/agent.h"

#include "push/provenance.h"
#include "push/requests.h"
#include "record/system.h"
#include "source/format.h"

#include <time.h>

struct agent {
    const struct us_agent_options *options;
    struct us_agent_status *status;
    struct us_live_session *session;
    struct us_sender *sender;
    uint64_t length;     /* of an interval */
    uint64_t late_ticks; /* that later samples stood for, and that the kernel counts as lost too */

    /* Of the interval under way. */
    uint64_t start, due;
    struct us_tally tally;
    struct us_provenances origins;
    uint64_t *lost; /* by event */
};

static bool begin_interval(struct agent *agent, uint64_t start)
{
    struct us_pipeline *pipeline = us_live_session_pipeline(agent->session);
    agent->start = start;
    agent->due = start + agent->length;
    agent->lost = calloc(us_pipeline_recording(pipeline)->events.count, sizeof *agent->lost);
    return us_tally_init(&agent->tally, pipeline, (struct us_tally_options){.lines = true}) &&
           agent->lost;
}

static void drop_interval(struct agent *agent)
{
    us_tally_free(&agent->tally);
    us_provenances_free(&agent->origins);
    free(agent->lost);
    agent->lost = NULL;
}

/* Asked each time, as the clock may be set while we run. */
static uint64_t time_of_day(uint64_t time)
{
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    return (uint64_t)wall.tv_sec * US_SECOND + (uint64_t)wall.tv_nsec - (us_now() - time);
}

static void spool_request(void *sender, const struct us_request *request)
{
    us_sender_add(sender, request);
}

static bool end_interval(struct agent *agent, uint64_t end)
{
    const struct us_agent_options *options = agent->options;
    struct us_labelling labelling = {.origins = agent->origins.threads.items,
                                     .attributes = options->attributes,
                                     .attribute_count = options->attribute_count,
                                     .lost = agent->lost,
                                     .start = time_of_day(agent->start),
                                     .duration = end - agent->start};
    struct us_labelled profile = {0};
    bool ok = us_tally_finish(&agent->tally) &&
              us_labelled_build(&profile, &agent->tally, labelling) &&
              us_make_requests(&profile, &options->push, spool_request, agent->sender);
    us_labelled_free(&profile);
    drop_interval(agent);
    return ok;
}

/* A thread's origin is looked up at once, while it is likely to be running still. */
static bool add_sample(struct agent *agent, const struct us_sample *sample)
{
    struct us_tally *tally = &agent->tally;
    uint64_t tick = us_cpu_tick(sample->event), period = sample->fields.period;
    uint64_t count = tick && period > tick ? period / tick : 1;
    agent->status->samples += count;
    agent->late_ticks += count - 1;
    bool ok = us_tally_add(tally, sample);
    while (ok && agent->origins.threads.count < tally->threads.count)
        ok = us_provenances_add(&agent->origins,
                                &tally->threads.items[agent->origins.threads.count]);
    return ok;
}

static void add_lost(struct agent *agent, const struct us_record *record)
{
    uint64_t lost = us_record_lost(record),
             counted = lost < agent->late_ticks ? lost : agent->late_ticks;
    agent->late_ticks -= counted;
    agent->lost[record->event->index] += lost - counted;
    agent->status->samples += lost - counted;
}

static bool take_step(struct agent *agent, const struct us_step *step)
{
    const struct us_record *record = step->record;
    if (record->time >= agent->due) {
        uint64_t start = record->time - (record->time - agent->start) % agent->length;
        if (!end_interval(agent, agent->due) || !begin_interval(agent, start))
            return false;
    }
    if (step->sample)
        return add_sample(agent, step->sample);
    struct us_task_fields fork;
    if (record->type == PERF_RECORD_FORK && us_parse_task(record, &fork) && fork.pid == fork.tid)
        return us_provenances_note_fork(&agent->origins, fork.pid, fork.parent_pid);
    if (record->event)
        add_lost(agent, record);
    return true;
}

static bool take_steps(struct agent *agent, struct us_error *error)
{
    struct us_step step;
    enum us_next next;
    while ((next = us_live_session_step(agent->session, &step, error)) == US_NEXT_ITEM)
        if (!take_step(agent, &step))
            return us_fail_memory(error);
    return next == US_NEXT_DONE && (end_interval(agent, us_now()) || us_fail_memory(error));
}

bool us_run_agent(const struct us_agent_options *options, struct us_agent_status *status,
                  struct us_error *error)
{
    *status = (struct us_agent_status){0};
    struct us_live_session_options sampling = options->session;
    /* Time compares between machines, and cycles do not. */
    if (!sampling.live.events)
        sampling.live.events = "cpu-clock";
    if (!sampling.live.frequency && !sampling.live.period)
        sampling.live.frequency = US_AGENT_FREQUENCY;
    struct agent agent = {
        .options = options,
        .status = status,
        .length = options->interval ? options->interval : US_AGENT_INTERVAL_SECONDS * US_SECOND,
        .sender = us_sender_open(&options->push, error),
    };
    if (agent.sender)
        agent.session = us_live_session_open(&sampling, &status->session, error);
    bool began = agent.session && (begin_interval(&agent, us_now()) || us_fail_memory(error)) &&
                 us_sender_start(agent.sender, error) &&
                 us_live_session_start(agent.session, error);
    bool ok = began && take_steps(&agent, error);
    drop_interval(&agent);
    if (began && !ok)
        us_live_session_abandon(agent.session, error);
    us_live_session_close(agent.session);
    us_sender_close(agent.sender, &status->push);
    return ok;
}
