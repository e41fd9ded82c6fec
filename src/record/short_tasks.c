#include "record/short_tasks.h"

#include "record/waits.h"
#include "source/event_kind.h"
#include "source/layout.h"
#include "sys/clock.h"

enum {
    /* Samples that cover all but this part of a task are left as they are. */
    NEGLIGIBLE_PART = 8,
    MOST_BEGUN_PERIODS = 4, /* a task leaves one on each CPU that it has run on */
    FEWEST_ACCOUNTS_FOR_A_SWEEP = 4096,
    MOST_BALANCES = 16384,
    MOST_SAMPLES_FOR_A_TASK = 65536,
    BURST = 8192, /* records of switches in a second, from which on they cost about a percent */
    MOST_RESTARTS = 24,
};

#define NOT_KNOWN UINT64_MAX

struct us_task_account {
    uint32_t tid;
    bool has_exited;
    uint64_t name; /* a hash */
    /* The rest holds from this time on. */
    uint64_t start_time;
    uint64_t running_since; /* zero while it has no CPU */
    uint64_t ran, sampled, slices;
    uint64_t exits_at_start;
    uint64_t covered_at, ran_by_then; /* when it last got a sample, or was made up for */
};

static struct us_task_account *find_account(const struct us_short_tasks *tasks, uint32_t tid)
{
    uint32_t index = us_map_get(&tasks->account_by_task, tid, 0);
    return index == US_NONE ? NULL : &tasks->accounts.items[index];
}

/* Holds until the next call. */
static struct us_task_account *account_of(struct us_short_tasks *tasks, uint32_t tid)
{
    uint32_t *index = us_map_at(&tasks->account_by_task, tid, 0);
    if (!index)
        return NULL;
    if (*index == US_NONE) {
        if (!us_vec_push(&tasks->accounts, (struct us_task_account){.tid = tid}))
            return NULL;
        *index = (uint32_t)tasks->accounts.count - 1;
    }
    return &tasks->accounts.items[*index];
}

static bool sweep(struct us_short_tasks *tasks)
{
    if (tasks->accounts.count < 2 * tasks->accounts_kept + FEWEST_ACCOUNTS_FOR_A_SWEEP)
        return true;
    size_t count = tasks->accounts.count;
    us_map_free(&tasks->account_by_task);
    tasks->accounts.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct us_task_account old = tasks->accounts.items[i];
        if (old.has_exited)
            continue;
        struct us_task_account *kept = account_of(tasks, old.tid);
        if (!kept)
            return false;
        *kept = old;
    }
    tasks->accounts_kept = tasks->accounts.count;
    return true;
}

/* Whether the switches around that time are known. An account from before a gap starts anew. */
static bool bring_up_to_date(const struct us_short_tasks *tasks, struct us_task_account *task,
                             uint64_t time)
{
    if (tasks->paused || time < tasks->known_from || task->has_exited)
        return false;
    if (!task->start_time || task->start_time < tasks->known_from)
        *task = (struct us_task_account){task->tid, .name = task->name, .start_time = time,
                                         .exits_at_start = tasks->exits, .covered_at = time};
    return true;
}

static void end_slice(struct us_task_account *task, uint64_t time)
{
    if (task->running_since && time > task->running_since) {
        task->ran += time - task->running_since;
        task->slices++;
    }
    task->running_since = 0;
}

/* Zero while the rate is not known. */
static uint64_t find_period(struct us_short_tasks *tasks, uint64_t now)
{
    const struct us_event *event = tasks->event;
    if (us_event_is_timer(event)) {
        tasks->rate = 1;
    } else if (tasks->rate <= 0 || now > tasks->rate_read_at + US_SECOND) {
        tasks->rate = us_counters_rate(tasks->counters);
        tasks->rate_read_at = now;
    }
    uint64_t interval = us_event_interval(event);
    return interval || tasks->rate <= 0 ? (uint64_t)((double)interval * tasks->rate)
                                        : event->attr.period_or_frequency;
}

/* A name starts somewhere within a period, as a sampler's timer would, so that many names with less
 * than a period each still add up. Steps of the golden ratio spread those starts evenly. */
static int64_t *balance_of(struct us_short_tasks *tasks, uint64_t name, uint64_t period)
{
    if (tasks->balances.count == MOST_BALANCES) {
        us_map_free(&tasks->balance_by_name);
        tasks->balances.count = 0;
    }
    uint32_t *index = us_map_at(&tasks->balance_by_name, name, 0);
    if (!index)
        return NULL;
    if (*index == US_NONE) {
        tasks->phase += 0x9e3779b9U;
        double start = (double)period * tasks->phase / 0x1p32;
        if (!us_vec_push(&tasks->balances, (int64_t)start))
            return NULL;
        *index = (uint32_t)tasks->balances.count - 1;
    }
    return &tasks->balances.items[*index];
}

/* It also ran in the modes that are not sampled, and lost samples are accounted for elsewhere. */
static bool ran_longer(const struct us_short_tasks *tasks, uint64_t since)
{
    return tasks->event->attr.flags & (US_ATTR_EXCLUDE_KERNEL | US_ATTR_EXCLUDE_USER) ||
           tasks->last_loss > since;
}

/* Negative where a parent's period ran on into the task, as the kernel lets it. */
static int64_t unsampled(const struct us_short_tasks *tasks, const struct us_task_account *task,
                         uint64_t period)
{
    uint64_t counted = (uint64_t)((double)task->ran * tasks->rate);
    int64_t missing = (int64_t)(counted - task->sampled);
    /* Each task that exits can take a begun period with it. More is missing only where a timer was
     * late. */
    uint64_t begun = task->slices < MOST_BEGUN_PERIODS ? task->slices : MOST_BEGUN_PERIODS;
    uint64_t taken = ran_longer(tasks, task->start_time)
                         ? begun > 1
                         : begun + tasks->exits - task->exits_at_start;
    int64_t most = (int64_t)(counted % period + period * taken);
    int64_t least = -(int64_t)(period * MOST_BEGUN_PERIODS);
    missing = missing > most ? most : missing < least ? least : missing;
    return (uint64_t)llabs(missing) > counted / NEGLIGIBLE_PART ? missing : 0;
}

static bool make_up(struct us_short_tasks *tasks, const struct us_task_account *task, uint32_t pid,
                    uint64_t time, int64_t missing)
{
    uint64_t period = find_period(tasks, time);
    int64_t *balance = balance_of(tasks, task->name, period);
    if (!balance)
        return false;
    *balance += missing;
    struct us_sample_fields sample = {.time = time,
                                      .period = period,
                                      .pid = pid,
                                      .tid = task->tid,
                                      .trailer = {.present = true, .end = US_END_NO_STACK}};
    tasks->due.big_endian = US_HOST_BIG_ENDIAN;
    for (unsigned count = 0; *balance >= (int64_t)period && count < MOST_SAMPLES_FOR_A_TASK;
         count++) {
        us_encode_sample(&tasks->due, tasks->event, PERF_RECORD_MISC_USER, &sample);
        *balance -= (int64_t)period;
    }
    return !tasks->due.failed;
}

static bool take_exit(struct us_short_tasks *tasks, const struct us_task_fields *exit,
                      uint64_t time)
{
    struct us_task_account *task = find_account(tasks, exit->tid);
    uint64_t period = task && bring_up_to_date(tasks, task, time) ? find_period(tasks, time) : 0;
    if (task) {
        end_slice(task, time);
        task->has_exited = true;
    }
    bool ok = !period || make_up(tasks, task, exit->pid, time, unsampled(tasks, task, period));
    tasks->exits++;
    us_separation_note_exit(tasks->separation, exit->tid, time);
    return ok;
}

/* It may outlast the recording, so it is made up for at once. */
static bool help_if_starved(struct us_short_tasks *tasks, struct us_task_account *task,
                            const struct us_record *record)
{
    uint64_t period = find_period(tasks, record->time);
    uint64_t missing = (uint64_t)((double)(task->ran - task->ran_by_then) * tasks->rate);
    if (!period || !us_is_starved(tasks->separation, missing / period, task->covered_at))
        return true;
    us_separate(tasks->separation, task->tid);
    if (ran_longer(tasks, task->covered_at) || record->pid == US_NO_TASK)
        return true;
    task->sampled += missing;
    task->covered_at = record->time;
    task->ran_by_then = task->ran;
    return make_up(tasks, task, record->pid, record->time, (int64_t)missing);
}

static bool take_sample(struct us_short_tasks *tasks, const struct us_record *record)
{
    const struct us_attr *attr = &record->event->attr;
    struct us_task_account *task = account_of(tasks, record->tid);
    if (!task || !bring_up_to_date(tasks, task, record->time))
        return task != NULL;
    if (task->running_since && record->time > task->running_since) {
        task->ran += record->time - task->running_since;
        task->running_since = record->time;
    }
    task->covered_at = record->time;
    task->ran_by_then = task->ran;
    if (!task->running_since && !task->slices) { /* its period began before we looked */
        task->running_since = record->time;
        return true;
    }
    struct us_cursor cursor = us_cursor_over(record->bytes, US_HOST_BIG_ENDIAN);
    us_cursor_seek(&cursor, us_sample_offset(attr->sample_type, PERF_SAMPLE_PERIOD));
    task->sampled +=
        attr->sample_type & PERF_SAMPLE_PERIOD ? us_read_u64(&cursor) : attr->period_or_frequency;
    return true;
}

/* Each restart misses the tasks that began just before it, so each makes the next twice as rare. */
static void stop_in_a_burst(struct us_short_tasks *tasks, uint64_t time)
{
    if (!tasks->plan->keeps_time || time < tasks->known_from)
        return;
    if (time > tasks->burst_start + (US_SECOND << tasks->restarts)) {
        tasks->burst_start = time;
        tasks->burst_switches = 0;
    }
    if (++tasks->burst_switches < (uint64_t)BURST << tasks->restarts)
        return;
    us_counters_keep_time(tasks->counters, false);
    tasks->known_from = NOT_KNOWN;
}

static bool take_switch(struct us_short_tasks *tasks, const struct us_record *record)
{
    bool leaves = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
    /* A thread that was there before may get no sample that would tell of it. */
    struct us_task_account *task = leaves || record->pid == US_NO_TASK || record->tid == US_NO_TASK
                                       ? find_account(tasks, record->tid)
                                       : account_of(tasks, record->tid);
    bool is_known = task && bring_up_to_date(tasks, task, record->time);
    if (is_known && leaves)
        end_slice(task, record->time);
    else if (is_known)
        task->running_since = record->time;
    stop_in_a_burst(tasks, record->time);
    return !is_known || !leaves || help_if_starved(tasks, task, record);
}

/* Its id may have been another task's. */
static bool take_fork(struct us_short_tasks *tasks, const struct us_task_fields *fork)
{
    tasks->burst_switches = 0;
    if (tasks->known_from == NOT_KNOWN) {
        us_counters_keep_time(tasks->counters, true);
        tasks->known_from = (uint64_t)us_clock(tasks->plan->clock);
        tasks->restarts += tasks->restarts < MOST_RESTARTS;
    }
    struct us_task_account *parent = account_of(tasks, fork->parent_tid);
    if (!parent)
        return false;
    uint64_t name = parent->name;
    struct us_task_account *task = account_of(tasks, fork->tid);
    if (task)
        *task = (struct us_task_account){fork->tid, .name = name};
    return task && sweep(tasks);
}

static bool take_name(struct us_short_tasks *tasks, const struct us_record *record)
{
    struct us_comm_fields comm;
    if (!us_parse_comm(record, &comm))
        return true;
    struct us_task_account *task = account_of(tasks, comm.tid);
    if (!task)
        return false;
    task->name = us_hash_bytes(comm.name, strlen(comm.name));
    /* The command has run since before its events began to count. */
    if (record->misc & PERF_RECORD_MISC_COMM_EXEC && bring_up_to_date(tasks, task, record->time) &&
        !task->running_since)
        task->running_since = record->time;
    return true;
}

static void note_gap(struct us_short_tasks *tasks, uint64_t end)
{
    tasks->known_from = end > tasks->known_from ? end : tasks->known_from;
}

bool us_short_tasks_follow(struct us_short_tasks *tasks, const struct us_record *record)
{
    struct us_task_fields task;
    switch (tasks->event ? record->type : 0) {
    case PERF_RECORD_SAMPLE:
        return record->event != tasks->event || take_sample(tasks, record);
    case PERF_RECORD_SWITCH:
        return take_switch(tasks, record);
    case PERF_RECORD_FORK:
        return !us_parse_task(record, &task) || take_fork(tasks, &task);
    case PERF_RECORD_EXIT:
        return !us_parse_task(record, &task) || take_exit(tasks, &task, record->time);
    case PERF_RECORD_COMM:
        return take_name(tasks, record);
    case US_RECORD_PAUSE:
    case US_RECORD_RESUME:
        tasks->paused = record->type == US_RECORD_PAUSE;
        note_gap(tasks, record->time);
        return true;
    case US_RECORD_LOST_SWITCHES:
        note_gap(tasks, record->time);
        return true;
    case PERF_RECORD_LOST:
    case PERF_RECORD_THROTTLE:
    case PERF_RECORD_UNTHROTTLE:
        tasks->last_loss = record->time;
        return true;
    default:
        return true;
    }
}

void us_short_tasks_free(struct us_short_tasks *tasks)
{
    us_encoder_free(&tasks->due);
    us_vec_free(&tasks->accounts);
    us_vec_free(&tasks->balances);
    us_map_free(&tasks->account_by_task);
    us_map_free(&tasks->balance_by_name);
}
