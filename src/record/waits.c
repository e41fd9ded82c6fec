#include "record/waits.h"

#include "record/wait_samples.h"

/* Time that no stack stands for is left out below this part of a thread's life. */
enum { NEGLIGIBLE_PART = 200 };

static void pass_on(struct us_waits *waits, const struct us_record *record)
{
    us_chunk_retain(record->chunk);
    hand_on(waits, *record);
}

static void forget_wait(struct thread *thread)
{
    us_let_go(&thread->wait.stack);
    us_let_go(&thread->wait.waker);
    thread->wait.chosen = thread->wait.previewed = thread->awaits_stack = false;
}

static void settle(struct us_waits *waits, struct thread *thread)
{
    if (!thread->awaits_stack)
        return;
    us_waits_account_for(waits, thread);
    forget_wait(thread);
}

static void take_chosen(struct us_waits *waits, struct thread *thread,
                        const struct us_record *stack)
{
    /* That of this wait was taken on the thread's way out. */
    struct wait *wait = &thread->wait;
    if (stack->time > wait->start || stack->time < wait->last_seen_running)
        return;
    wait->chosen = true;
    check(waits, us_hold_sample(&wait->stack, stack));
}

static void claim_stack(struct us_waits *waits, struct thread *thread)
{
    const struct us_stack_debtor *debtor = &waits->options.debtor;
    bool lacks_stack = !thread->wait.stack.chunk;
    bool is_waiting = lacks_stack && thread->has_user_side &&
                      (thread->state == PREEMPTED || thread->state == BLOCKED);
    struct us_record stack = {.pid = thread->pid, .tid = thread->tid};
    struct us_error error;
    enum us_next found =
        debtor->claim ? debtor->claim(debtor->context, is_waiting, &stack, &error) : US_NEXT_DONE;
    check(waits, found != US_NEXT_FAILED);
    if (found == US_NEXT_ITEM && (is_waiting || (lacks_stack && thread->awaits_stack)))
        take_chosen(waits, thread, &stack);
}

/* Accounts for all of the thread's time until now, though it may go on as it is. */
static void catch_up(struct us_waits *waits, struct thread *thread)
{
    settle(waits, thread);
    if (!thread->recorded)
        return;
    if (thread->state == RUNNING) {
        /* Much more would have been sampled, were the thread still known by this id. */
        uint64_t length = length_of(waits, thread->since, waits->time);
        thread->unsampled[RUNNING] += length < 2 * waits->options.period ? length : 0;
    } else {
        thread->wait.end = waits->time;
        us_waits_account_for(waits, thread);
        thread->wait.start = waits->time;
    }
    thread->since = waits->time;
    for (enum state state = 0; state < STATES; state++) {
        uint64_t rest = thread->unsampled[state] + thread->passed_over[state];
        bool matters = rest > length_of(waits, thread->born, waits->time) / NEGLIGIBLE_PART;
        if (rest && counts(waits, thread, state) && (thread->last[state].chunk || matters))
            us_waits_emit(waits, thread, &thread->last[state], state, rest);
        thread->unsampled[state] = thread->passed_over[state] = 0;
        us_let_go(&thread->last[state]);
    }
}

static void forget_thread(struct thread *thread)
{
    forget_wait(thread);
    us_let_go(&thread->next_stack);
    for (enum state state = 0; state < STATES; state++)
        us_let_go(&thread->last[state]);
    *thread = (struct thread){0};
}

static struct thread *find_thread(const struct us_waits *waits, uint32_t tid)
{
    uint32_t index = us_map_get(&waits->thread_by_tid, tid, 0);
    return index == US_NONE ? NULL : &waits->threads.items[index];
}

/* Null for the idle task, and for one that is too far gone to have an id. */
static struct thread *add_thread(struct us_waits *waits, uint32_t pid, uint32_t tid, uint64_t time)
{
    if (!tid || tid == US_NO_TASK)
        return NULL;
    uint32_t *index = us_map_at(&waits->thread_by_tid, tid, 0);
    if (index && *index != US_NONE)
        return &waits->threads.items[*index];
    if (!index || (!waits->vacancies.count && !us_vec_push(&waits->threads, (struct thread){0}))) {
        waits->out_of_memory = true;
        return NULL;
    }
    *index = waits->vacancies.count ? waits->vacancies.items[--waits->vacancies.count]
                                    : (uint32_t)waits->threads.count - 1;
    struct thread *thread = &waits->threads.items[*index];
    *thread = (struct thread){pid,
                              tid,
                              UNSEEN,
                              .has_user_side = !waits->options.system_wide,
                              .born = time,
                              .since = time,
                              .wait = {.state = PREEMPTED, .start = time}};
    return thread;
}

static void end_thread(struct us_waits *waits, uint32_t tid, bool just_now)
{
    struct thread *thread = find_thread(waits, tid);
    if (!thread)
        return;
    if (just_now)
        claim_stack(waits, thread);
    if (just_now && thread->state == RUNNING)
        catch_up(waits, thread);
    forget_thread(thread);
    uint32_t *index = us_map_at(&waits->thread_by_tid, tid, 0);
    check(waits, index && us_vec_push(&waits->vacancies, *index));
    if (index)
        *index = US_NONE;
}

static void arrive(struct us_waits *waits, struct thread *thread, uint64_t time)
{
    struct wait *wait = &thread->wait;
    if (thread->state == UNSEEN && time < wait->stack.time)
        us_let_go(&wait->stack);
    wait->end = time;
    thread->awaits_stack = true;
    if (wait->stack.chunk || !waits->options.debtor.claim || thread->state == UNSEEN)
        settle(waits, thread);
    thread->state = RUNNING;
    thread->since = time;
}

/* The record shows the thread on a CPU. Null as for add_thread(). */
static struct thread *running_thread(struct us_waits *waits, const struct us_record *record)
{
    struct thread *thread = add_thread(waits, record->pid, record->tid, record->time);
    if (!thread)
        return NULL;
    thread->recorded = true;
    if (thread->state == RUNNING)
        return thread;
    /* The collector notes an arrival once interrupts are on again, so a sample can come first. */
    bool was_waiting =
        thread->state != UNSEEN || thread->is_newborn || thread->wait.state == BLOCKED;
    if (waits->options.arrivals_are_late && record->type == PERF_RECORD_SAMPLE && was_waiting &&
        waits->last_loss < thread->wait.start) {
        arrive(waits, thread, record->time);
        thread->arrived_early = true;
        return thread;
    }
    /* It has run since before we looked, or else the record of its coming back was lost. */
    if (thread->state != UNSEEN)
        thread->since = record->time;
    forget_wait(thread);
    thread->state = RUNNING;
    return thread;
}

/* No later sample could stand for so much time. */
static void help_if_starved(struct us_waits *waits, struct thread *thread)
{
    const struct us_record *last = &thread->last[RUNNING];
    uint64_t *ran = &thread->unsampled[RUNNING], since = last->chunk ? last->time : thread->born;
    if (!counts(waits, thread, RUNNING) || waits->last_loss > since ||
        !us_is_starved(waits->options.separation, *ran / waits->options.period, since))
        return;
    us_separate(waits->options.separation, thread->tid);
    us_waits_emit(waits, thread, &(struct us_record){0}, RUNNING, *ran);
    *ran = 0;
}

static void switch_out(struct us_waits *waits, const struct us_record *record)
{
    struct thread *thread = running_thread(waits, record);
    if (!thread)
        return;
    settle(waits, thread);
    thread->arrived_early = false;
    thread->unsampled[RUNNING] += length_of(waits, thread->since, record->time);
    help_if_starved(waits, thread);
    thread->state = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? PREEMPTED : BLOCKED;
    thread->wait.state = thread->state;
    thread->wait.last_seen_running = thread->since;
    thread->wait.start = record->time;
    thread->wait.stack = thread->next_stack;
    thread->next_stack.chunk = NULL;
}

static void switch_in(struct us_waits *waits, const struct us_record *record)
{
    struct thread *thread = add_thread(waits, record->pid, record->tid, record->time);
    if (!thread)
        return;
    if (thread->state != RUNNING) {
        arrive(waits, thread, record->time);
    } else if (!thread->arrived_early) { /* the record of its leaving was lost */
        settle(waits, thread);
        thread->since = record->time;
    }
    us_let_go(&thread->next_stack);
    thread->recorded = true;
    thread->arrived_early = false;
}

/* Kernel threads sleep nearly all the time, and a thread that has exited never comes back. */
static bool has_user_side(const struct us_sample_fields *sample)
{
    for (size_t i = 0; i < sample->chain.count; i++)
        if (us_word(sample->chain, i) == (uint64_t)PERF_CONTEXT_USER)
            return true;
    return sample->stack.size != 0;
}

static void take_running(struct us_waits *waits, struct thread *thread, struct us_record sample,
                         uint64_t weight)
{
    /* This sample may have interrupted the collector as it took the stack of the last wait. */
    if (sample.time > thread->wait.end + waits->options.period)
        settle(waits, thread);
    uint64_t ran = thread->unsampled[RUNNING] + length_of(waits, thread->since, sample.time);
    /* Samples that were lost are weighed on their own. */
    if (ran && (ran < weight || waits->last_loss < sample.time - ran))
        weight = ran;
    thread->unsampled[RUNNING] = 0;
    thread->since = sample.time;
    if (waits->options.paused)
        return;
    us_restamp_sample(&sample, sample.time, weight, misc_of(sample.misc, RUNNING));
    check(waits, us_hold_sample(&thread->last[RUNNING], &sample));
    pass_on(waits, &sample);
}

static void take_sample(struct us_waits *waits, const struct us_record *record,
                        const struct us_sample_fields *sample, bool chosen)
{
    struct thread *thread = running_thread(waits, record);
    if (!thread)
        return;
    thread->has_user_side |= has_user_side(sample);
    /* The clock's samples and those of switches share an event, and a switch counts as one. */
    if (sample->period > 1) {
        take_running(waits, thread, *record, sample->period);
    } else if (chosen) {
        if (thread->awaits_stack)
            take_chosen(waits, thread, record);
        settle(waits, thread);
    } else if (thread->has_user_side) {
        check(waits, us_hold_sample(&thread->next_stack, record));
    }
}

static void take_waker(struct us_waits *waits, const struct us_record *record,
                       const struct us_sample_fields *sample, const struct us_wait_origin *origin)
{
    struct us_cursor raw = us_cursor_over(sample->raw, US_HOST_BIG_ENDIAN);
    us_cursor_seek(&raw, waits->options.waiter_offset);
    struct thread *thread = find_thread(waits, origin->waiter ? origin->waiter : us_read_u32(&raw));
    if (!thread || (thread->state != BLOCKED && thread->state != UNSEEN))
        return;
    struct wait *wait = &thread->wait;
    /* The kernel gives the user side of whoever wakes a recorded thread, which may be anyone. */
    const struct thread *waker = find_thread(waits, record->tid);
    bool is_foreign = !origin->waiter && record->pid != thread->pid && !(waker && waker->recorded);
    check(waits, is_foreign ? us_hold_kernel_side(&wait->waker, record)
                            : us_hold_copy(&wait->waker, record));
    memset(wait->waker_comm, 0, sizeof wait->waker_comm);
    if (origin->comm)
        memcpy(wait->waker_comm, origin->comm, strnlen(origin->comm, sizeof wait->waker_comm - 1));
    if (thread->state == UNSEEN)
        wait->state = BLOCKED;
}

/* While the collector runs, what it holds of a living thread may change as it is read. */
static void catch_up_with_all(struct us_waits *waits, bool collector_stopped)
{
    for (size_t i = 0; i < waits->threads.count; i++) {
        struct thread *thread = &waits->threads.items[i];
        if (!thread->tid)
            continue;
        if (collector_stopped)
            claim_stack(waits, thread);
        catch_up(waits, thread);
    }
}

/* Stacks that are held must be unwound before their mappings go. */
static void follow_exec(struct us_waits *waits, const struct us_record *record)
{
    struct thread *thread = find_thread(waits, record->tid);
    if (thread && thread->state == RUNNING)
        catch_up(waits, thread);
    else
        add_thread(waits, record->pid, record->tid, record->time);
}

static void follow_task(struct us_waits *waits, const struct us_record *record)
{
    struct us_task_fields task;
    if (!us_parse_task(record, &task))
        return;
    /* A fork may reuse the id of a thread whose exit was lost. */
    end_thread(waits, task.tid, record->type == PERF_RECORD_EXIT);
    if (record->type == PERF_RECORD_EXIT)
        us_separation_note_exit(waits->options.separation, task.tid, record->time);
    struct thread *child = record->type == PERF_RECORD_FORK
                               ? add_thread(waits, task.pid, task.tid, record->time)
                               : NULL;
    if (child)
        child->is_newborn = true;
}

/* False if the record is to be passed on. */
static bool use_up(struct us_waits *waits, const struct us_record *record,
                   const struct us_wait_origin *origin)
{
    struct us_sample_fields sample;
    switch (record->type) {
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        /* The collector's name no process, and may be of a thread that is not ours. */
        if (record->pid == US_NO_TASK && !find_thread(waits, record->tid))
            return true;
        (record->misc & PERF_RECORD_MISC_SWITCH_OUT ? switch_out : switch_in)(waits, record);
        return true;
    case PERF_RECORD_SAMPLE:
        if (record->event != waits->options.event && record->event != waits->options.waker_event)
            return false;
        if (!us_parse_sample(record, &sample))
            return true;
        if (record->event == waits->options.event)
            take_sample(waits, record, &sample, origin->chosen);
        else
            take_waker(waits, record, &sample, origin);
        return true;
    case US_RECORD_PAUSE:
        catch_up_with_all(waits, false);
        waits->options.paused = true;
        return true;
    case US_RECORD_RESUME:
        for (size_t i = 0; i < waits->threads.count; i++)
            waits->threads.items[i].unsampled[RUNNING] = 0;
        waits->options.paused = false;
        waits->resumed_at = record->time;
        return true;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        follow_task(waits, record);
        return false;
    case PERF_RECORD_COMM:
        if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
            follow_exec(waits, record);
        return false;
    case PERF_RECORD_LOST:
        waits->last_loss = record->time;
        return false;
    default:
        return false;
    }
}

bool us_waits_take(struct us_waits *waits, const struct us_record *record,
                   const struct us_wait_origin *origin)
{
    /* The collector's samples come a little out of turn, and nothing is timed by them. */
    if (!origin->waiter && record->time > waits->time)
        waits->time = record->time;
    if (!use_up(waits, record, origin))
        pass_on(waits, record);
    return !waits->out_of_memory;
}

bool us_waits_adopt(struct us_waits *waits, uint32_t pid, uint32_t tid, uint64_t start,
                    const struct us_record *stack)
{
    struct thread *thread = add_thread(waits, pid, tid, start);
    if (thread) {
        thread->recorded = thread->has_user_side = true;
        thread->wait.state = stack ? BLOCKED : PREEMPTED;
        if (stack && stack->chunk)
            check(waits, us_hold_sample(&thread->wait.stack, stack));
    }
    return !waits->out_of_memory;
}

bool us_waits_preview(struct us_waits *waits)
{
    for (size_t i = 0; i < waits->threads.count; i++) {
        const struct thread *thread = &waits->threads.items[i];
        struct wait *wait = &waits->threads.items[i].wait;
        struct us_record sample = {0};
        if (thread->state < BLOCKED || !wait->stack.chunk || wait->previewed)
            continue;
        wait->previewed = true;
        if (!us_hold_copy(&sample, &wait->stack))
            return false;
        us_restamp_sample(&sample, sample.time, 0, misc_of(sample.misc, BLOCKED) | US_MISC_PREVIEW);
        hand_on(waits, sample);
    }
    return !waits->out_of_memory;
}

bool us_waits_finish(struct us_waits *waits, uint64_t time)
{
    waits->time = time > waits->time ? time : waits->time;
    catch_up_with_all(waits, true);
    return !waits->out_of_memory;
}

bool us_waits_next(struct us_waits *waits, struct us_record *record)
{
    if (waits->handed_out)
        us_let_go(&waits->ready.items[waits->handed_out - 1]);
    if (waits->handed_out == waits->ready.count) {
        waits->ready.count = waits->handed_out = 0;
        return false;
    }
    *record = waits->ready.items[waits->handed_out++];
    return true;
}

struct us_waits *us_waits_create(const struct us_wait_options *options)
{
    struct us_waits *waits = calloc(1, sizeof *waits);
    if (waits)
        waits->options = *options;
    return waits;
}

void us_waits_destroy(struct us_waits *waits)
{
    if (!waits)
        return;
    for (size_t i = 0; i < waits->threads.count; i++)
        forget_thread(&waits->threads.items[i]);
    for (size_t i = 0; i < waits->ready.count; i++)
        us_let_go(&waits->ready.items[i]);
    us_vec_free(&waits->ready);
    us_vec_free(&waits->threads);
    us_vec_free(&waits->vacancies);
    us_map_free(&waits->thread_by_tid);
    free(waits);
}
