#include "session/agent.h"

#include "perfdata/read/ledger.h"
#include "profile/losses.h"
#include "push/provenance.h"
#include "push/requests.h"
#include "record/system.h"
#include "source/format.h"
#include "sys/clock.h"

struct agent {
    const struct us_agent_options *options;
    struct us_agent_status *status;
    struct us_live_session *session;
    struct us_sender *sender;
    uint64_t length; /* of an interval */

    /* Of the interval under way. */
    uint64_t start, due;
    struct us_tally tally;
    struct us_provenances origins;
    struct us_recording recording; /* the session's, but for the losses */
    struct us_ledger ledger;
};

static bool begin_interval(struct agent *agent, uint64_t start)
{
    struct us_pipeline *pipeline = us_live_session_pipeline(agent->session);
    agent->start = start;
    agent->due = start + agent->length;
    agent->recording = *us_pipeline_recording(pipeline);
    agent->ledger = (struct us_ledger){.recording = &agent->recording};
    return us_tally_init(&agent->tally, pipeline, (struct us_tally_options){.lines = true}) &&
           us_ledger_cover_events(&agent->ledger);
}

static void drop_interval(struct agent *agent)
{
    us_tally_free(&agent->tally);
    us_provenances_free(&agent->origins);
    us_ledger_free(&agent->ledger);
    us_vec_free(&agent->recording.losses);
}

static void spool_request(void *sender, const struct us_request *request)
{
    us_sender_add(sender, request);
}

/* A thread's origin is looked up at once, while it is likely to be running still. */
static bool find_origins(struct agent *agent)
{
    while (agent->origins.threads.count < agent->tally.threads.count)
        if (!us_provenances_add(&agent->origins,
                                &agent->tally.threads.items[agent->origins.threads.count]))
            return false;
    return true;
}

static bool add_losses(struct agent *agent)
{
    struct us_recording *recording = &agent->recording;
    if (!us_ledger_settle(&agent->ledger, &(struct us_time_ranges){0}))
        return false;
    for (size_t i = 0; i < recording->losses.count; i++) {
        struct us_loss *loss = &recording->losses.items[i];
        /* CPU time is sent as whole ticks. */
        uint64_t tick = us_cpu_tick(recording->events.items[loss->event]);
        if (tick) {
            loss->samples = (loss->weight + tick / 2) / tick;
            loss->weight = loss->samples * tick;
        }
        agent->status->samples += loss->samples;
    }
    agent->tally.recording = recording;
    return us_tally_add_losses(&agent->tally) && find_origins(agent);
}

static bool send_interval(struct agent *agent, uint64_t end)
{
    const struct us_agent_options *options = agent->options;
    struct us_labelling labelling = {.origins = agent->origins.threads.items,
                                     .attributes = options->attributes,
                                     .attribute_count = options->attribute_count,
                                     .start = (uint64_t)us_wall_time(CLOCK_MONOTONIC, agent->start),
                                     .duration = end - agent->start,
                                     .is_interval = true};
    struct us_labelled profile;
    bool ok = us_labelled_build(&profile, &agent->tally, labelling) &&
              us_make_requests(&profile, &options->push, spool_request, agent->sender);
    us_labelled_free(&profile);
    return ok;
}

static bool end_interval(struct agent *agent, uint64_t end)
{
    bool ok = us_tally_finish(&agent->tally) && add_losses(agent) && send_interval(agent, end);
    drop_interval(agent);
    return ok;
}

static bool add_sample(struct agent *agent, const struct us_step *step)
{
    uint64_t tick = us_cpu_tick(step->sample->event), period = step->sample->fields.period;
    agent->status->samples += tick && period > tick ? period / tick : 1;
    us_ledger_count(&agent->ledger, step->record, period);
    return us_tally_add(&agent->tally, step->sample) && find_origins(agent);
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
        return add_sample(agent, step);
    struct us_task_fields fork;
    if (record->type == PERF_RECORD_FORK && us_parse_task(record, &fork) && fork.pid == fork.tid)
        return us_provenances_note_fork(&agent->origins, fork.pid, fork.parent_pid);
    return !record->event || us_ledger_note(&agent->ledger, record);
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
