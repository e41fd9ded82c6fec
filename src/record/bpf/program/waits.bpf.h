/* The stacks of threads that wait, and of those that wake them. The recorder learns the length of
 * every wait from the journal, or on older kernels from the kernel's own records. These programs
 * choose which waits get a stack.
 *
 * While switches are rare, each sends its stack. Beyond that a stack is sent only once its wait has
 * turned out long enough. Every long wait has its own. A thread's short ones are laid end to end,
 * and one is chosen for each period, as a timer would choose among running code. A random delay
 * keeps the choices from falling into step with the program.
 *
 * Linux 6.15 has a tracepoint as a thread resumes, where its stack is still that of the wait. Older
 * kernels have none, so there every stack is stashed on the way out. */
#ifndef US_RECORD_BPF_PROGRAM_WAITS_BPF_H
#define US_RECORD_BPF_PROGRAM_WAITS_BPF_H

#include "record/bpf/program/journal.bpf.h"
#include "record/bpf/program/stack.bpf.h"

enum { MOST_THREADS = 32768, WAIT_BURST = 256, MOST_NAMESPACES = 4 };

/* The threads that are being recorded, by the kernel's id. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, MOST_THREADS);
    __type(key, int);
    __type(value, struct us_wire_thread);
} threads SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, US_WIRE_STASHES);
    __type(key, uint32_t);
    __type(value, struct us_wire_stash);
} stashes SEC(".maps");

static __always_inline struct us_wire_thread *find_thread(const struct task_struct *task)
{
    int key = FIELD(int, task, THREAD_ID);
    struct us_wire_thread *thread = bpf_map_lookup_elem(&threads, &key);
    return thread && thread->start_time == FIELD(uint64_t, task, START_TIME) ? thread : NULL;
}

static __always_inline uint32_t id_for_recorder(const struct task_struct *task)
{
    uint64_t ids = PROBED_FIELD(uint64_t, task, IDS);
    uint32_t deepest = PROBED_FIELD(uint32_t, ids, ID_LEVEL);
    struct {
        uint32_t id;
        uint64_t pid_namespace;
    } number, *numbers = (void *)(ids + settings.fields[US_FIELD_ID_NUMBERS]);
    for (uint32_t level = 0; level <= deepest && level < MOST_NAMESPACES; level++)
        if (!bpf_probe_read_kernel(&number, sizeof number, numbers + level) &&
            PROBED_FIELD(uint32_t, number.pid_namespace, NAMESPACE_INODE) == settings.pid_namespace)
            return number.id;
    return 0;
}

static __always_inline struct us_wire_thread fresh_thread(const struct task_struct *task)
{
    return (struct us_wire_thread){.start_time = FIELD(uint64_t, task, START_TIME),
                                   .id = id_for_recorder(task)};
}

static __always_inline struct us_wire_thread *add_thread(const struct task_struct *task)
{
    struct us_wire_thread *thread = find_thread(task);
    if (thread)
        return thread;
    int key = FIELD(int, task, THREAD_ID);
    struct us_wire_thread fresh = fresh_thread(task);
    bpf_map_update_elem(&threads, &key, &fresh, BPF_ANY);
    return find_thread(task);
}

static __always_inline struct us_wire_stash *find_stash(const struct us_wire_thread *thread)
{
    uint32_t key = thread->id % US_WIRE_STASHES;
    return bpf_map_lookup_elem(&stashes, &key);
}

static __always_inline uint64_t size_of_moment(const struct us_wire_moment *moment)
{
    return __builtin_offsetof(struct us_wire_moment, copy) + size_of_copy(&moment->copy);
}

static __always_inline void note_moment(void *context, struct task_struct *task, uint64_t now,
                                        const struct us_wire_thread *waiter,
                                        struct us_wire_moment *moment)
{
    struct us_wire_state *state = &moment->state;
    moment->time = now;
    moment->waiter = waiter->id;
    moment->foreign = false;
    state->abi = us_user_registers(task, state->registers);
    state->kernel_count = frames_in(bpf_get_stack(context, state->kernel, sizeof state->kernel, 0));
}

static __always_inline void send_wait(void *context, struct lane *lane, struct task_struct *task,
                                      const struct us_wire_thread *thread, uint64_t start,
                                      enum us_wire_kind kind)
{
    struct us_wire_moment *moment = &lane->moment;
    note_moment(context, task, start, thread, moment);
    if (copy_stack(context, lane, task, us_user_stack(task), &moment->copy))
        send(context, lane, kind, &moment->piece, size_of_moment(moment));
}

/* A thread is not known until it is sampled or leaves its CPU, so the recorder has to tell whether
 * it is one of its own. */
static __always_inline void note_stranger(void *context, struct task_struct *task)
{
    if (settings.journals_switches && has_user_side(task) &&
        (settings.system_wide || FIELD(uint64_t, task, PERF_EVENTS)))
        note_switch(context, bpf_ktime_get_ns(), id_for_recorder(task), US_WIRE_ARRIVES);
}

static __always_inline struct us_wire_choosing *choosing_of(struct us_wire_thread *thread)
{
    return thread->is_preempted ? &thread->preempted : &thread->blocked;
}

static __always_inline uint64_t random_below(uint64_t limit)
{
    return bpf_get_prandom_u32() * limit >> 32;
}

static __always_inline void owe_stack(struct us_wire_thread *thread, const struct task_struct *task)
{
    thread->owes_stack = true;
    thread->is_preempted = is_being_preempted(task);
    struct us_wire_choosing *choosing = choosing_of(thread);
    if (!choosing->until_choice)
        choosing->until_choice = random_below(settings.wait_period);
    thread->threshold = choosing->until_choice < settings.wait_period ? choosing->until_choice
                                                                      : settings.wait_period;
}

/* Of a wait that owes its stack, once its length is known. */
static __always_inline bool choose_wait(struct us_wire_thread *thread)
{
    struct us_wire_choosing *choosing = choosing_of(thread);
    uint64_t length = thread->last_wait, until_choice = choosing->until_choice;
    if (length >= settings.wait_period)
        return true;
    if (length >= until_choice) {
        until_choice += settings.wait_period - choosing->delay;
        choosing->delay = random_below(settings.wait_period / 2);
        until_choice += choosing->delay;
    }
    choosing->until_choice = until_choice > length ? until_choice - length : 1;
    return length >= thread->threshold;
}

/* Every thread of the machine comes here, and leaves at once unless it is being recorded. */
static __always_inline void end_wait(void *context, struct task_struct *task)
{
    struct us_wire_thread *thread = find_thread(task);
    if (!thread) {
        note_stranger(context, task);
        return;
    }
    uint64_t start = thread->left_at, now = bpf_ktime_get_ns();
    note_switch(context, now, thread->id, US_WIRE_ARRIVES);
    if (!start)
        return;
    thread->left_at = 0;
    thread->last_wait = now - start;
    if (!thread->owes_stack || !choose_wait(thread))
        return;
    struct lane *lane = find_lane(US_LANE_OF_RESUMES);
    if (lane)
        send_wait(context, lane, task, thread, start, US_WIRE_CHOSEN_WAIT);
}

/* Where the kernel does not tell when a thread resumes: it runs, so its last wait is over. */
static __always_inline void settle_wait(void *context, struct lane *lane,
                                        const struct task_struct *task,
                                        struct us_wire_thread *thread, uint64_t now)
{
    if (HAS_FIELD(RESUME_TRACEPOINT) || !thread->left_at)
        return;
    uint64_t elapsed = now - thread->left_at,
             ran = FIELD(uint64_t, task, RUN_TIME) - thread->run_time;
    thread->last_wait = elapsed > ran ? elapsed - ran : 0;
    thread->left_at = 0;
    struct us_wire_stash *stash = thread->owes_stack ? find_stash(thread) : NULL;
    thread->owes_stack = false;
    if (!stash || stash->owner != thread->id)
        return;
    if (choose_wait(thread))
        send(context, lane, US_WIRE_CHOSEN_WAIT, &stash->moment.piece,
             size_of_moment(&stash->moment));
    __sync_lock_test_and_set(&stash->owner, 0);
}

static __always_inline bool stash_wait(void *context, const struct lane *lane,
                                       struct task_struct *task, struct us_wire_thread *thread,
                                       uint64_t now)
{
    struct us_wire_stash *stash = find_stash(thread);
    uint64_t top;
    if (!stash || __sync_val_compare_and_swap(&stash->owner, 0, thread->id))
        return false;
    if (!copy_inline(task, us_user_stack(task), &stash->moment.copy, &top)) {
        __sync_lock_test_and_set(&stash->owner, 0);
        return false;
    }
    finish_copy(lane, task, &stash->moment.copy);
    note_moment(context, task, now, thread, &stash->moment);
    stash->moment.piece.lane = (uint16_t)lane->number;
    stash->size = (uint32_t)size_of_moment(&stash->moment);
    return true;
}

static __always_inline void begin_wait(void *context, struct lane *lane, struct task_struct *task)
{
    struct us_wire_thread *thread = add_thread(task);
    if (!thread || !thread->id)
        return;
    uint64_t now = bpf_ktime_get_ns();
    settle_wait(context, lane, task, thread, now);
    if (!HAS_FIELD(RESUME_TRACEPOINT))
        thread->run_time = FIELD(uint64_t, task, RUN_TIME);
    thread->threshold = thread->owes_stack = 0;
    thread->left_at = now;
    if (thread->first_waits < US_WIRE_FIRST_WAITS) {
        thread->first_waits++;
    } else if (within_budget(lane->waits_paid_until, now, WAIT_BURST * settings.wait_period)) {
        charge(&lane->waits_paid_until, now, settings.wait_period);
    } else if (HAS_FIELD(RESUME_TRACEPOINT) || stash_wait(context, lane, task, thread, now)) {
        owe_stack(thread, task);
        note_departure(context, now, task, thread->id);
        return;
    }
    send_wait(context, lane, task, thread, now, US_WIRE_WAIT);
    note_departure(context, bpf_ktime_get_ns(), task, thread->id); /* after its stack */
}

/* A thread that has given up its memory may still wait before it is gone. */
static __always_inline void begin_last_wait(void *context, struct task_struct *task)
{
    const struct us_wire_thread *thread = settings.journals_switches ? find_thread(task) : NULL;
    if (thread)
        note_departure(context, bpf_ktime_get_ns(), task, thread->id);
}

/* Every wake-up of the machine comes here, and leaves at once unless `waiter` is being recorded.
 * The memory of a waker that is not being recorded is never read. */
static __always_inline void note_waker(void *context, const struct task_struct *waiter)
{
    int key = PROBED_FIELD(int, waiter, THREAD_ID);
    struct us_wire_thread *thread = bpf_map_lookup_elem(&threads, &key);
    if (!thread || !thread->left_at)
        return;
    /* The wait goes on until the thread gets a CPU; the last one tells how long that may take. */
    uint64_t now = bpf_ktime_get_ns();
    if (now - thread->left_at + thread->last_wait < thread->threshold ||
        thread->start_time != PROBED_FIELD(uint64_t, waiter, START_TIME))
        return;
    struct lane *lane = find_lane(US_LANE_OF_WAKERS);
    if (!lane)
        return;
    struct task_struct *task = bpf_get_current_task_btf();
    struct us_wire_moment *moment = &lane->moment;
    note_moment(context, task, now, thread, moment);
    bpf_get_current_comm(moment->comm, sizeof moment->comm);
    moment->foreign =
        FIELD(int, task, PROCESS_ID) != PROBED_FIELD(int, waiter, PROCESS_ID) && !find_thread(task);
    if (moment->foreign || !has_user_side(task)) {
        moment->state.abi = PERF_SAMPLE_REGS_ABI_NONE;
        copy_nothing(&moment->copy);
    } else if (!copy_stack(context, lane, task, us_user_stack(task), &moment->copy)) {
        return;
    }
    send(context, lane, US_WIRE_WAKER, &moment->piece, size_of_moment(moment));
}

#endif
