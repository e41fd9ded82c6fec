/* The state behind record/waits.h, and the step that turns a stretch of a thread's time into
 * samples: which waits get one of their own, and what each weighs. */
#ifndef US_RECORD_WAIT_SAMPLES_H
#define US_RECORD_WAIT_SAMPLES_H

#include "record/held_sample.h"
#include "record/wait_options.h"
#include "source/format.h"
#include "source/waiting.h"

enum state { RUNNING, PREEMPTED, BLOCKED, STATES, UNSEEN = STATES };

struct wait {
    enum state state;
    uint64_t last_seen_running, start, end;
    struct us_record stack, waker;
    char waker_comm[16];
    bool previewed;
    bool chosen; /* by the collector, to stand for the short waits before it */
};

struct thread {
    uint32_t pid, tid;
    enum state state;
    bool recorded; /* a thread that was only announced may be one that nobody samples */
    bool has_user_side;
    bool arrived_early;        /* before the record that says so */
    bool is_newborn;           /* so it waits for a CPU until it is seen on one */
    bool awaits_stack;         /* `wait` is over, and the collector may yet send its stack */
    unsigned short_waits_kept; /* up to US_WIRE_FIRST_WAITS */
    uint64_t born, since;
    uint64_t choice_delay; /* random, so that choices do not fall into step with the program */
    struct wait wait;
    struct us_record next_stack;   /* it comes just before the record of the switch */
    uint64_t unsampled[STATES];    /* nanoseconds */
    uint64_t passed_over[STATES];  /* the same, of short waits that came with their stacks */
    struct us_record last[STATES]; /* for what is left of those when the thread ends */
};

struct us_waits {
    struct us_wait_options options;
    struct us_map thread_by_tid;
    US_VEC(struct thread) threads;
    US_VEC(uint32_t) vacancies;
    uint64_t time, last_loss, resumed_at, short_waits_paid_until;
    US_VEC(struct us_record) ready;
    size_t handed_out;
    bool out_of_memory;
};

static inline void check(struct us_waits *waits, bool ok)
{
    waits->out_of_memory |= !ok;
}

/* Takes over the record's chunk. */
static inline void hand_on(struct us_waits *waits, struct us_record record)
{
    if (us_vec_push(&waits->ready, record))
        return;
    us_let_go(&record);
    waits->out_of_memory = true;
}

static inline uint16_t misc_of(uint16_t misc, enum state state)
{
    return (uint16_t)((misc & PERF_RECORD_MISC_CPUMODE_MASK) |
                      (state == RUNNING ? 0 : US_MISC_WAITING) |
                      (state == PREEMPTED ? US_MISC_PREEMPTED : 0));
}

static inline bool counts(const struct us_waits *waits, const struct thread *thread,
                          enum state state)
{
    return !waits->options.paused && thread->has_user_side &&
           (waits->options.wall || state == BLOCKED);
}

/* Of the time from `start` to `end`, the part since the recording last went on. */
static inline uint64_t length_of(const struct us_waits *waits, uint64_t start, uint64_t end)
{
    start = start > waits->resumed_at ? start : waits->resumed_at;
    return end > start ? end - start : 0;
}

/* `stack` may hold nothing, and the sample then has no frames. */
void us_waits_emit(struct us_waits *waits, const struct thread *thread,
                   const struct us_record *stack, enum state state, uint64_t weight);
/* The thread's wait is over. It gets a sample, or its time is kept for a later one. */
void us_waits_account_for(struct us_waits *waits, struct thread *thread);

#endif
