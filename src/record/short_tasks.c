#include "record/short_tasks.h"

#include "record/system.h"
#include "source/layout.h"

enum {
    /* Samples that cover all but this part of a task are left as they are. */
    NEGLIGIBLE_PART = 8,
    FEWEST_ACCOUNTS_FOR_A_SWEEP = 4096,
    MOST_BALANCES = 16384,
    MOST_SAMPLES_FOR_A_TASK = 65536,
};

#define THE_TASK_ITSELF UINT32_MAX

/* Of one task and one event, or of the task itself. */
struct us_task_account {
    uint32_t tid, event;
    uint64_t start_time, exit_time;
    uint64_t name; /* a hash */
    uint64_t sampled, counted;
    uint64_t tails; /* the periods that were under way on each CPU */
    uint32_t reports, children;
};

static bool is_clock(uint32_t type, uint64_t config)
{
    return type == PERF_TYPE_SOFTWARE && config <= PERF_COUNT_SW_TASK_CLOCK;
}

bool us_reports_at_exit(const struct perf_event_attr *attr)
{
    bool samples_every_hit = !attr->freq && attr->sample_period == 1;
    return !samples_every_hit && attr->type != PERF_TYPE_TRACEPOINT &&
           attr->type != PERF_TYPE_BREAKPOINT &&
           (attr->type != PERF_TYPE_SOFTWARE || is_clock(attr->type, attr->config));
}

/* Zero where the kernel adapts it. */
static uint64_t fixed_period(const struct us_attr *attr)
{
    if (!(attr->flags & US_ATTR_FREQUENCY))
        return attr->period_or_frequency;
    return is_clock(attr->type, attr->config) ? US_SECOND / attr->period_or_frequency : 0;
}

/* Holds until the next call. */
static struct us_task_account *account_of(struct us_short_tasks *tasks, uint32_t tid,
                                          uint32_t event)
{
    uint32_t *index = us_map_at(&tasks->account_by_task, tid, event);
    if (!index)
        return NULL;
    if (*index == US_NONE) {
        if (!us_vec_push(&tasks->accounts, (struct us_task_account){.tid = tid, .event = event}))
            return NULL;
        *index = (uint32_t)tasks->accounts.count - 1;
    }
    return &tasks->accounts.items[*index];
}

/* A task's reports follow its exit record, so its accounts stay a little longer. */
static bool sweep(struct us_short_tasks *tasks, uint64_t now)
{
    if (tasks->accounts.count < 2 * tasks->accounts_kept + FEWEST_ACCOUNTS_FOR_A_SWEEP)
        return true;
    size_t count = tasks->accounts.count;
    us_map_free(&tasks->account_by_task);
    tasks->accounts.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct us_task_account old = tasks->accounts.items[i];
        if (old.exit_time && old.exit_time + US_SECOND < now)
            continue;
        struct us_task_account *kept = account_of(tasks, old.tid, old.event);
        if (!kept)
            return false;
        *kept = old;
    }
    tasks->accounts_kept = tasks->accounts.count;
    return true;
}

/* A name starts somewhere within a period, as a sampler's timer would, so that many names with less
 * than a period each still add up. Steps of the golden ratio spread those starts evenly. */
static int64_t *balance_of(struct us_short_tasks *tasks, uint64_t name,
                           const struct us_event *event)
{
    if (tasks->balances.count == MOST_BALANCES) {
        us_map_free(&tasks->balance_by_name);
        tasks->balances.count = 0;
    }
    uint32_t *index = us_map_at(&tasks->balance_by_name, name, event->index);
    if (!index)
        return NULL;
    if (*index == US_NONE) {
        tasks->phase += 0x9e3779b9U;
        double start = (double)fixed_period(&event->attr) * tasks->phase / 0x1p32;
        if (!us_vec_push(&tasks->balances, (int64_t)start))
            return NULL;
        *index = (uint32_t)tasks->balances.count - 1;
    }
    return &tasks->balances.items[*index];
}

/* Negative where a parent's period ran on into the task, as the kernel lets it. */
static int64_t unsampled(const struct us_short_tasks *tasks, const struct us_task_account *task,
                         const struct us_task_account *account, const struct us_attr *attr)
{
    int64_t missing = (int64_t)(account->counted - account->sampled);
    /* A clock counts in the modes that it does not sample, and gaps are accounted for elsewhere. */
    bool counts_more = (is_clock(attr->type, attr->config) &&
                        attr->flags & (US_ATTR_EXCLUDE_KERNEL | US_ATTR_EXCLUDE_USER)) ||
                       tasks->last_gap_time > task->start_time;
    /* Each child can take a begun period with it. More is missing only where a timer was late. */
    uint64_t handed_on = counts_more ? 0 : (task->children + UINT64_C(1)) * fixed_period(attr);
    if ((counts_more || handed_on) && missing > (int64_t)(account->tails + handed_on))
        missing = (int64_t)(account->tails + handed_on);
    return (uint64_t)llabs(missing) > account->counted / NEGLIGIBLE_PART ? missing : 0;
}

static void pay_out(int64_t *balance, const struct us_event *event, struct us_sample_fields *sample,
                    struct us_encoder *out)
{
    uint64_t period = fixed_period(&event->attr);
    sample->period = period ? period : (uint64_t)*balance;
    sample->trailer = (struct us_trailer){.present = true, .end = US_END_NO_STACK};
    for (unsigned count = 0;
         *balance > 0 && (uint64_t)*balance >= sample->period && count < MOST_SAMPLES_FOR_A_TASK;
         count++) {
        us_encode_sample(out, event, PERF_RECORD_MISC_USER, sample);
        *balance -= (int64_t)sample->period;
    }
}

static bool take_report(struct us_short_tasks *tasks, const struct us_record *record,
                        struct us_encoder *out)
{
    const struct us_event *event = record->event;
    struct us_cursor cursor = us_cursor_over(record->bytes, US_HOST_BIG_ENDIAN);
    us_cursor_skip(&cursor, US_RECORD_HEADER_SIZE);
    struct us_sample_fields sample = {.time = record->time};
    sample.pid = us_read_u32(&cursor);
    sample.tid = us_read_u32(&cursor);
    uint64_t count = us_read_u64(&cursor), period = fixed_period(&event->attr);
    const struct us_task_account *itself = account_of(tasks, sample.tid, THE_TASK_ITSELF);
    if (!itself)
        return false;
    struct us_task_account task = *itself;
    struct us_task_account *account = account_of(tasks, sample.tid, event->index);
    if (!account)
        return false;
    account->exit_time = record->time;
    account->counted += count;
    account->tails += period ? count % period : 0;
    if (++account->reports < tasks->reports.items[event->index])
        return true;
    int64_t *balance = balance_of(tasks, task.name, event);
    if (!balance)
        return false;
    *balance += unsampled(tasks, &task, account, &event->attr);
    pay_out(balance, event, &sample, out);
    return !out->failed;
}

static bool take_sample(struct us_short_tasks *tasks, const struct us_record *record)
{
    const struct us_event *event = record->event;
    if (!tasks->reports.items[event->index])
        return true;
    uint64_t type = event->attr.sample_type;
    struct us_cursor cursor = us_cursor_over(record->bytes, US_HOST_BIG_ENDIAN);
    us_cursor_seek(&cursor, us_sample_offset(type, PERF_SAMPLE_PERIOD));
    struct us_task_account *account = account_of(tasks, record->tid, event->index);
    if (account)
        account->sampled +=
            type & PERF_SAMPLE_PERIOD ? us_read_u64(&cursor) : fixed_period(&event->attr);
    return account != NULL;
}

/* Its id may have been another task's. */
static bool take_fork(struct us_short_tasks *tasks, const struct us_task_fields *fork,
                      uint64_t time)
{
    struct us_task_account *parent = account_of(tasks, fork->parent_tid, THE_TASK_ITSELF);
    if (!parent)
        return false;
    parent->children++;
    uint64_t name = parent->name;
    struct us_task_account *task = account_of(tasks, fork->tid, THE_TASK_ITSELF);
    if (!task)
        return false;
    *task = (struct us_task_account){fork->tid, THE_TASK_ITSELF, .start_time = time, .name = name};
    for (uint32_t event = 0; event < tasks->reports.count; event++) {
        uint32_t index = us_map_get(&tasks->account_by_task, fork->tid, event);
        if (index != US_NONE)
            tasks->accounts.items[index] =
                (struct us_task_account){.tid = fork->tid, .event = event};
    }
    return sweep(tasks, time);
}

bool us_short_tasks_follow(struct us_short_tasks *tasks, const struct us_record *record,
                           struct us_encoder *out)
{
    struct us_task_fields task;
    struct us_comm_fields comm;
    struct us_task_account *account;
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        return take_sample(tasks, record);
    case PERF_RECORD_READ:
        return take_report(tasks, record, out);
    case PERF_RECORD_FORK:
        return !us_parse_task(record, &task) || take_fork(tasks, &task, record->time);
    case PERF_RECORD_EXIT:
        if (!us_parse_task(record, &task))
            return true;
        if ((account = account_of(tasks, task.tid, THE_TASK_ITSELF)))
            account->exit_time = record->time;
        return account != NULL;
    case PERF_RECORD_COMM:
        if (!us_parse_comm(record, &comm))
            return true;
        if ((account = account_of(tasks, comm.tid, THE_TASK_ITSELF)))
            account->name = us_hash_bytes(comm.name, strlen(comm.name));
        return account != NULL;
    case PERF_RECORD_LOST:
    case PERF_RECORD_THROTTLE:
    case PERF_RECORD_UNTHROTTLE:
        tasks->last_gap_time = record->time;
        return true;
    default:
        return true;
    }
}

void us_short_tasks_free(struct us_short_tasks *tasks)
{
    us_vec_free(&tasks->reports);
    us_vec_free(&tasks->accounts);
    us_vec_free(&tasks->balances);
    us_map_free(&tasks->account_by_task);
    us_map_free(&tasks->balance_by_name);
}
