#include "record/wait_samples.h"

#include "record/bpf/wire.h"

/* So many short waits, and one more each period, keep their own samples. */
enum { WAIT_BURST = 256 };

void us_waits_emit(struct us_waits *waits, const struct thread *thread,
                   const struct us_record *stack, enum state state, uint64_t weight)
{
    struct us_record sample = {.type = PERF_RECORD_SAMPLE,
                               .misc = PERF_RECORD_MISC_USER,
                               .pid = thread->pid,
                               .tid = thread->tid,
                               .event = waits->options.event};
    if (stack->chunk) {
        check(waits, us_hold_copy(&sample, stack));
    } else {
        struct us_encoder out = {.big_endian = US_HOST_BIG_ENDIAN};
        us_encode_sample(&out, sample.event, sample.misc,
                         &(struct us_sample_fields){.pid = thread->pid, .tid = thread->tid});
        check(waits, us_hold_encoded(&sample, &out));
    }
    if (!sample.chunk)
        return;
    us_restamp_sample(&sample, waits->time, weight, misc_of(sample.misc, state));
    hand_on(waits, sample);
}

/* No record has named a waker that is not being recorded. */
static void name_waker(struct us_waits *waits, const struct wait *wait)
{
    struct us_stamp stamp = {.event = waits->options.event, .time = waits->time};
    struct us_record comm = wait->waker;
    struct us_encoder out = {.big_endian = US_HOST_BIG_ENDIAN};
    us_encode_comm(
        &out, &stamp,
        &(struct us_comm_fields){.pid = comm.pid, .tid = comm.tid, .name = wait->waker_comm});
    comm = (struct us_record){PERF_RECORD_COMM, .pid = comm.pid, .tid = comm.tid,
                              .time = stamp.time, .event = stamp.event};
    check(waits, us_hold_encoded(&comm, &out));
    if (comm.chunk)
        hand_on(waits, comm);
}

static void emit_wait(struct us_waits *waits, struct thread *thread, uint64_t weight)
{
    struct wait *wait = &thread->wait;
    if (wait->waker.chunk && wait->state == BLOCKED) {
        if (*wait->waker_comm && wait->waker.tid)
            name_waker(waits, wait);
        us_restamp_sample(&wait->waker, waits->time, weight, wait->waker.misc);
        us_readdress_sample(&wait->waker, (uint64_t)thread->pid << 32 | thread->tid);
        hand_on(waits, wait->waker);
        wait->waker.chunk = NULL;
    }
    us_waits_emit(waits, thread, &wait->stack, wait->state, weight);
}

static bool may_keep_short_wait(struct us_waits *waits, struct thread *thread)
{
    if (thread->short_waits_kept < US_WIRE_FIRST_WAITS) {
        thread->short_waits_kept++;
        return true;
    }
    uint64_t *paid_until = &waits->short_waits_paid_until;
    if (*paid_until >= waits->time + WAIT_BURST * waits->options.period)
        return false;
    *paid_until = (*paid_until > waits->time ? *paid_until : waits->time) + waits->options.period;
    return true;
}

/* Were a chosen wait to carry all the time since the last, its weight would depend on what it
 * follows. So it weighs one period, and more only to keep the rest from piling up. */
static void emit_chosen(struct us_waits *waits, struct thread *thread, uint64_t *unsampled)
{
    uint64_t period = waits->options.period;
    uint64_t weight = *unsampled < period       ? *unsampled
                      : *unsampled < 3 * period ? period
                                                : *unsampled - 2 * period;
    thread->choice_delay = us_hash_pair(thread->wait.end, 1) % (period / 2);
    emit_wait(waits, thread, weight);
    *unsampled -= weight;
}

void us_waits_account_for(struct us_waits *waits, struct thread *thread)
{
    struct wait *wait = &thread->wait;
    uint64_t length = length_of(waits, wait->start, wait->end), period = waits->options.period;
    /* The collector chooses among the waits that it holds back, and we among the others. */
    bool is_ours = wait->stack.chunk && !wait->chosen;
    uint64_t *unsampled = &(is_ours ? thread->passed_over : thread->unsampled)[wait->state];
    if (!length || !counts(waits, thread, wait->state))
        return;
    /* The collector measures a little differently, and may just miss a wait of one period. */
    bool stands_alone = wait->stack.chunk
                            ? length >= period || (is_ours && may_keep_short_wait(waits, thread))
                            : length >= 2 * period;
    if (stands_alone) {
        emit_wait(waits, thread, length);
        return;
    }
    *unsampled += length;
    if (!wait->stack.chunk)
        return;
    if (wait->chosen || *unsampled >= period + thread->choice_delay)
        emit_chosen(waits, thread, unsampled);
    /* What is left at the end goes to one of its waits, drawn in proportion to length. */
    if (wait->chosen || *unsampled <= length || us_hash_pair(wait->end, 0) % *unsampled < length)
        check(waits, us_hold_sample(&thread->last[wait->state], &wait->stack));
}
