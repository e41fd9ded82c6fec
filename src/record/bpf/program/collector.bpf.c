/* The collector's programs, which run in the kernel. They copy; the recorder unwinds. */
#include "record/bpf/program/chain.bpf.h"
#include "record/bpf/program/waits.bpf.h"

/* The kernel lends its helpers only to programs that name a licence compatible with its own. */
const char licence[] SEC("license") = "Dual MIT/GPL";

enum { DROP_SAMPLE, KEEP_SAMPLE };

/* False if the ring is full. */
static __always_inline bool copy_running_thread(void *context, struct lane *lane,
                                                struct task_struct *task,
                                                struct us_user_stack stack,
                                                struct us_wire_copy *copy)
{
    struct us_wire_thread *thread = settings.wait_period ? add_thread(task) : NULL;
    if (thread)
        settle_wait(context, lane, task, thread, bpf_ktime_get_ns());
    return copy_stack(context, lane, task, stack, copy);
}

/* Runs before the kernel writes a sample. A sample whose stack found the ring full is dropped. */
SEC("perf_event")
int on_sample(void *context)
{
    struct lane *lane = find_lane(US_LANE_OF_EVENTS);
    if (!lane)
        return DROP_SAMPLE;
    struct us_wire_sample *sample = &lane->sample;
    struct task_struct *task = bpf_get_current_task_btf();
    if (!has_user_side(task))
        copy_nothing(&sample->copy);
    else if (!copy_running_thread(context, lane, task, us_user_stack(task), &sample->copy))
        return DROP_SAMPLE;
    sample->piece.number = ++lane->samples;
    return send(context, lane, US_WIRE_SAMPLE, &sample->piece,
                sizeof sample->piece + size_of_copy(&sample->copy));
}

/* Runs in place of that, and spares the kernel all its work on the sample. */
SEC("perf_event")
int write_sample(void *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct lane *lane = find_lane(US_LANE_OF_EVENTS);
    if (!lane)
        return DROP_SAMPLE;
    struct us_wire_whole_sample *sample = &lane->whole;
    sample->period = us_sampled_period(context);
    sample->abi = has_user_side(task) ? us_sampled_registers(context, task, sample->registers)
                                      : PERF_SAMPLE_REGS_ABI_NONE;
    if (!sample->abi)
        copy_nothing(&sample->copy);
    else if (!copy_running_thread(context, lane, task, us_sampled_stack(sample->registers),
                                  &sample->copy))
        return DROP_SAMPLE;
    send(context, lane, US_WIRE_WHOLE_SAMPLE, &sample->piece, add_chain(context, sample));
    return DROP_SAMPLE;
}

/* Runs as a recorded thread leaves its CPU. */
SEC("perf_event")
int on_switch(void *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct lane *lane = find_lane(US_LANE_OF_EVENTS);
    if (lane && has_user_side(task))
        begin_wait(context, lane, task);
    else
        begin_last_wait(context, task);
    return DROP_SAMPLE;
}

SEC("raw_tp/sched_waking")
int on_waking(uint64_t *arguments)
{
    note_waker(arguments, (struct task_struct *)arguments[0]);
    return 0;
}

SEC("raw_tp/sched_exit_tp")
int on_resume(uint64_t *arguments)
{
    bool has_switched = (uint8_t)arguments[0];
    if (has_switched)
        end_wait(arguments, bpf_get_current_task_btf());
    return 0;
}

/* Only the recorder's own thread runs the program below, and once at a time. */
struct us_wire_description sleeper SEC(".data.sleeper");

struct iteration {
    struct {
        struct seq_file *output;
    } * meta;
    struct task_struct *task;
};

/* Of a thread that waits as the recording begins or ends. */
SEC("iter/task")
int describe_thread(struct iteration *iteration)
{
    struct task_struct *task = iteration->task;
    if (!task || !has_user_side(task))
        return 0;
    const struct us_wire_thread *known = find_thread(task);
    struct us_wire_state *state = &sleeper.state;
    sleeper.thread = known ? *known : fresh_thread(task);
    sleeper.kernel_id = FIELD(int, task, THREAD_ID);
    state->abi = us_user_registers(task, state->registers);
    state->stack_top = find_stack_top(task, us_user_stack(task).pointer);
    state->thread_pointer = us_thread_pointer(task);
    state->kernel_count =
        frames_in(bpf_get_task_stack(task, state->kernel, sizeof state->kernel, 0));
    bpf_seq_write(iteration->meta->output, &sleeper, sizeof sleeper);
    return 0;
}
